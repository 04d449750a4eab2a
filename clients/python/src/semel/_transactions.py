"""Which transaction a call runs in, and when that is run again."""

import inspect
import random
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from ._adapters import Adapter, Database, Row, adapt, savepoint_name
from ._dialects import DIALECTS, Call
from ._errors import BY_SQLSTATE, WORK_BROKE_TRANSACTION, BrokenTransactionError, causes

T = TypeVar("T")

_ATTEMPTS = 10
_FIRST_PAUSE_SECONDS = 0.004


def transaction(db: Database, work: Callable[[], T]) -> T:
    """Runs `work` in a new transaction and commits. After a deadlock or a serialization failure, it runs it all again.

    No transaction may be open on `db`, since its earlier writes could not be made again.
    """
    adapter = adapt(db)

    def checked_work() -> T:
        # A transaction that has failed takes a COMMIT without an error. Releasing a savepoint shows that it has.
        savepoint = savepoint_name()
        adapter.execute(f"SAVEPOINT {savepoint}")
        value = run_work(adapter, work)
        try:
            adapter.execute(f"RELEASE SAVEPOINT {savepoint}")
        except Exception as error:
            if any(map(adapter.dialect.is_savepoint_lost, causes(error))):
                raise BrokenTransactionError(WORK_BROKE_TRANSACTION) from error
            raise
        return value

    return _commit_with_retries(adapter, checked_work)


def is_retryable(error: BaseException) -> bool:
    """Says whether an error is a deadlock or a serialization failure, after which a transaction can run again."""
    return any(dialect.is_conflict(cause) for cause in causes(error) for dialect in DIALECTS)


def atomically(adapter: Adapter, work: Callable[[], T]) -> T:
    """Keeps all of the work or none. After an error, a transaction that the app had opened is as it was before."""
    if adapter.is_autocommitting():
        return _commit_with_retries(adapter, work)
    return _inside(adapter.savepoint(), work)


def run_work(adapter: Adapter, work: Callable[[], T]) -> T:
    """Runs the app's own function."""
    with adapter.guarding_work():
        value = work()
    if inspect.iscoroutine(value):
        value.close()
        raise TypeError("the work must be a plain function, not an async one")
    return value


def call(adapter: Adapter, name: Call, *values: object) -> Row:
    """Makes one of Semel's SQL calls, and gives its row."""
    try:
        rows = adapter.execute(adapter.dialect.calls[name], [adapter.dialect.encode(value) for value in values])
    except Exception as error:
        for cause in causes(error):
            sqlstate, message = adapter.dialect.refusal(cause) or ("", "")
            if sqlstate in BY_SQLSTATE:
                # The driver's error can quote the arguments, and so perhaps a secret.
                raise BY_SQLSTATE[sqlstate](message) from None
        raise
    return rows[0] if rows else ()


def call_atomically(db: Database, name: Call, *values: object) -> Any:
    """Makes a call that stands alone, and gives its one value."""
    adapter = adapt(db)
    return atomically(adapter, lambda: call(adapter, name, *values)[0])


def _commit_with_retries(adapter: Adapter, work: Callable[[], T]) -> T:
    for attempt in range(_ATTEMPTS - 1):
        try:
            return _inside(adapter.transaction(), work)
        except Exception as error:
            if adapter.has_committed or not is_retryable(error):
                raise
        time.sleep(random.uniform(0, _FIRST_PAUSE_SECONDS * 2**attempt))
    return _inside(adapter.transaction(), work)


def _inside(block: AbstractContextManager[object], work: Callable[[], T]) -> T:
    with block:
        return work()
    # The block has rolled back and swallowed the exception, as psycopg's does with `Rollback`.
    raise BrokenTransactionError(WORK_BROKE_TRANSACTION)
