"""What the library needs of a connection."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn, TypeAlias
from uuid import uuid4

from .._dialects import Dialect, find_dialect
from .._errors import BrokenTransactionError

Row: TypeAlias = tuple[Any, ...]

ALREADY_IN_TRANSACTION = "semel.transaction begins a transaction, but one is open; commit it or roll it back first"


class Adapter(ABC):
    """One is made for each of the app's calls."""

    dialect: Dialect
    has_committed = False
    """Whether `transaction` has committed. An error that comes later, from a hook, must not cause a second run."""

    @abstractmethod
    def execute(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        """Runs SQL that has `%s` for each value. With no values, it may have several statements and a plain `%`."""

    @abstractmethod
    def is_autocommitting(self) -> bool:
        """Says whether a statement would now commit by itself, so that the app has no transaction to join."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[object]:
        """Commits what is done inside, or rolls it back on an exception. It refuses if a transaction is open."""

    @abstractmethod
    def savepoint(self) -> AbstractContextManager[object]:
        """Undoes what is done inside on an exception. It never commits."""

    def guarding_work(self) -> AbstractContextManager[object]:
        """Makes it an error for the app's work to commit, where the driver or the framework does not."""
        return nullcontext()


def savepoint_name() -> str:
    return f"semel_{uuid4().hex}"


def refuse_commit(*_: object, **__: object) -> NoReturn:
    raise BrokenTransactionError("the work may not commit, since that would keep a part of it")


def require_dialect(vendor: str) -> Dialect:
    dialect = find_dialect(vendor)
    if dialect is None:
        raise TypeError(f"Semel's library works on PostgreSQL, MySQL and MariaDB, and this connection is to {vendor}")
    return dialect


def as_rows(rows: Iterable[Iterable[object]]) -> list[Row]:
    """On MySQL, Semel keeps text as the bytes of its UTF-8."""
    return [tuple(it.decode() if isinstance(it, bytes) else it for it in row) for row in rows]


def fetch(cursor: Any, sql: str, values: Sequence[object]) -> list[Row]:
    """Runs a statement on a new DB-API cursor, and closes that."""
    with cursor:
        cursor.execute(sql, tuple(values) or None)
        return as_rows(cursor.fetchall()) if cursor.description else []
