"""psycopg 3. Its own transaction blocks forbid `commit` and `rollback` inside them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from psycopg import Connection
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from .._dialects import POSTGRES
from .base import ALREADY_IN_TRANSACTION, Adapter, Row, fetch


class PsycopgAdapter(Adapter):
    dialect = POSTGRES

    def __init__(self, connection: Connection[Any]) -> None:
        self._connection = connection

    def execute(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        return fetch(self._connection.cursor(row_factory=tuple_row), sql, values)

    def is_autocommitting(self) -> bool:
        return self._connection.autocommit and not self._is_in_transaction()

    def transaction(self) -> AbstractContextManager[object]:
        if self._is_in_transaction():
            raise RuntimeError(ALREADY_IN_TRANSACTION)
        return self._connection.transaction()

    def savepoint(self) -> AbstractContextManager[object]:
        if not self._is_in_transaction():
            # A block that began the app's transaction would also commit it.
            self.execute("SELECT 1")
        return self._connection.transaction()

    def _is_in_transaction(self) -> bool:
        return self._connection.info.transaction_status not in (TransactionStatus.IDLE, TransactionStatus.UNKNOWN)


def adapt_psycopg(db: object) -> Adapter | None:
    return PsycopgAdapter(db) if isinstance(db, Connection) else None
