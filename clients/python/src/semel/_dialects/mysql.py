"""MySQL and MariaDB, through PyMySQL or mysqlclient."""

import re
from base64 import b64encode

from .base import Dialect

_DEADLOCK = 1213
_CHANGED_SINCE_SNAPSHOT = 1020
_NO_SUCH_SAVEPOINT = 1305
# The drivers give an error's number, and not its SQLSTATE. Semel's procedures raise `SE001` as 25001, and so on.
_SEMELS_ERRORS = range(25001, 26000)


def error_number(error: BaseException) -> int | None:
    is_drivers = type(error).__module__.partition(".")[0] in ("pymysql", "MySQLdb")
    return error.args[0] if is_drivers and error.args and isinstance(error.args[0], int) else None


def _refusal(error: BaseException) -> tuple[str, str] | None:
    number = error_number(error) or 0
    return (f"SE{number % 1000:03}", error.args[1]) if number in _SEMELS_ERRORS else None


def _encode(value: object) -> str | None:
    """The procedures take UTF-8, whatever the connection's character set.

    Base64 also keeps the largest payload within a packet of 16 MiB, which escaping might not.
    """
    return None if value is None else b64encode(str(value).encode()).decode()


def _call(name: str, argument_count: int) -> str:
    return f"CALL semel_{name}({', '.join(['FROM_BASE64(%s)'] * argument_count)})"


def _split(script: str) -> list[str]:
    """`DELIMITER` is a command of the command-line client, and a driver may take only one statement at a time."""
    statements: list[str] = []
    code = re.sub(r"^\s*--.*\n", "", script, flags=re.MULTILINE)
    parts = [";", *re.split(r"^DELIMITER (\S+)$", code, flags=re.MULTILINE)]
    for delimiter, part in zip(parts[::2], parts[1::2], strict=True):
        statements += filter(str.strip, re.split(re.escape(delimiter) + "$", part, flags=re.MULTILINE))
    return statements


MYSQL = Dialect(
    name="mysql",
    vendors=["mysql", "mariadb"],
    prefix="semel_",
    calls={
        "claim": _call("claim", 6),
        "finish": _call("finish", 4),
        "forget": _call("forget", 3),
        "bind": _call("bind", 3),
        "unbind": _call("unbind", 3),
        "send": _call("send", 7),
        "cancel": _call("cancel", 2),
        "reschedule": _call("reschedule", 3),
    },
    encode=_encode,
    list_tables="""SELECT table_name FROM information_schema.tables
                   WHERE table_schema = DATABASE() AND LEFT(table_name, 6) = 'semel_'""",
    find_claim="""SELECT 1 FROM information_schema.routines
                  WHERE routine_schema = DATABASE() AND routine_name = 'semel_claim'""",
    list_queued="""SELECT r.`key`, p.body FROM semel_records r JOIN semel_payloads p ON p.record = r.seq
                   WHERE r.destination = %s AND r.state IN ('queued', 'waiting') ORDER BY r.seq""",
    split=_split,
    refusal=_refusal,
    is_conflict=lambda error: error_number(error) in (_DEADLOCK, _CHANGED_SINCE_SNAPSHOT),
    is_savepoint_lost=lambda error: error_number(error) == _NO_SUCH_SAVEPOINT,
)
