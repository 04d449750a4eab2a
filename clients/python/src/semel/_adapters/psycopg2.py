"""psycopg2."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from psycopg2 import errors, extensions

from .._dialects import POSTGRES
from .._errors import WORK_BROKE_TRANSACTION, BrokenTransactionError
from .base import Adapter, Row, fetch, savepoint_name
from .dbapi import DbApiAdapter


class Psycopg2Adapter(DbApiAdapter):
    dialect = POSTGRES

    def execute(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        return fetch(self._connection.cursor(cursor_factory=extensions.cursor), sql, values)

    @contextmanager
    def guarding_work(self) -> Iterator[None]:
        # This driver's `commit` cannot be replaced. PostgreSQL refuses to commit an open claim, but work that had no
        # claim and has committed a part of itself must not be run again.
        name = savepoint_name()
        self.execute(f"SAVEPOINT {name}")
        try:
            yield
        except Exception:
            try:
                self.execute(f"ROLLBACK TO SAVEPOINT {name}")
            except errors.InvalidSavepointSpecification as error:
                raise BrokenTransactionError(WORK_BROKE_TRANSACTION) from error
            except self._connection.Error:
                pass
            raise

    def _is_in_transaction(self) -> bool:
        status = self._connection.info.transaction_status
        return status not in (extensions.TRANSACTION_STATUS_IDLE, extensions.TRANSACTION_STATUS_UNKNOWN)

    def _get_autocommit(self) -> bool:
        return bool(self._connection.autocommit)

    def _set_autocommit(self, is_on: bool) -> None:
        self._connection.autocommit = is_on


def adapt_psycopg2(db: object) -> Adapter | None:
    return Psycopg2Adapter(db) if isinstance(db, extensions.connection) else None
