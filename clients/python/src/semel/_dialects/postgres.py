"""PostgreSQL, through psycopg or psycopg2."""

from .._errors import WORK_BROKE_TRANSACTION
from .base import Dialect

_SERIALIZATION_FAILURE = "40001"
_DEADLOCK = "40P01"
_IN_FAILED_TRANSACTION = "25P02"
_NO_TRANSACTION = "25P01"
_NO_SUCH_SAVEPOINT = "3B001"
_SAVEPOINT_LOST = (_IN_FAILED_TRANSACTION, _NO_TRANSACTION, _NO_SUCH_SAVEPOINT)
_DATA_EXCEPTIONS = "22"


def _diagnosis(error: BaseException) -> tuple[str, str]:
    diagnostics = getattr(error, "diag", None)
    return getattr(diagnostics, "sqlstate", None) or "", getattr(diagnostics, "message_primary", None) or ""


def _refusal(error: BaseException) -> tuple[str, str]:
    sqlstate, message = _diagnosis(error)
    if sqlstate == _IN_FAILED_TRANSACTION:
        return "SE004", WORK_BROKE_TRANSACTION
    if sqlstate.startswith(_DATA_EXCEPTIONS):
        return "SE001", message
    return sqlstate, message


POSTGRES = Dialect(
    name="postgres",
    vendors=["postgresql"],
    prefix="semel.",
    calls={
        # A result is read as text, since each driver and framework has its own way of decoding `jsonb`.
        "claim": """SELECT first, result::text
                    FROM semel.claim(%s, %s::text, %s, %s::jsonb, %s::jsonb, semel._seconds(%s))""",
        "finish": "SELECT semel.finish(%s, %s::text, %s, %s::jsonb) IS NOT NULL",
        "forget": "SELECT semel.forget(%s, %s::text, %s)",
        "bind": "SELECT semel.bind(%s, %s, %s::text)",
        "unbind": "SELECT semel.unbind(%s, %s, %s::text)",
        "send": "SELECT semel.send(%s, %s, %s::jsonb, semel._seconds(%s), %s::jsonb, %s, %s)",
        "cancel": "SELECT semel.cancel(%s, %s)",
        "reschedule": "SELECT semel.reschedule(%s, %s, to_timestamp(%s))",
    },
    encode=lambda value: value,
    list_tables="SELECT 'semel.' || tablename FROM pg_tables WHERE schemaname = 'semel'",
    find_claim="SELECT 1 FROM pg_proc WHERE pronamespace = 'semel'::regnamespace AND proname = 'claim'",
    list_queued="""SELECT r.key, convert_from(p.body, 'UTF8')
                   FROM semel.records r JOIN semel.payloads p ON p.record = r.seq
                   WHERE r.destination = %s AND r.state IN ('queued', 'waiting') ORDER BY r.seq""",
    split=lambda script: [script],
    refusal=_refusal,
    is_conflict=lambda error: _diagnosis(error)[0] in (_SERIALIZATION_FAILURE, _DEADLOCK),
    is_savepoint_lost=lambda error: _diagnosis(error)[0] in _SAVEPOINT_LOST,
)
