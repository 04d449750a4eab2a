"""PyMySQL and mysqlclient, whose connections have the same methods."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

from .._dialects.mysql import MYSQL, error_number
from .._replacing import replacing
from .base import Adapter, Row, fetch, refuse_commit
from .dbapi import DbApiAdapter

_TRANSACTION_IN_PROGRESS = 1568


class MySqlAdapter(DbApiAdapter):
    dialect = MYSQL

    def __init__(self, connection: Any, cursor_class: type) -> None:
        super().__init__(connection)
        self._cursor_class = cursor_class

    def execute(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        return fetch(self._connection.cursor(self._cursor_class), sql, values)

    @contextmanager
    def guarding_work(self) -> Iterator[None]:
        if self._get_autocommit():
            # If the work swallowed a deadlock, its later writes would each commit with no claim.
            raise RuntimeError("Semel cannot join a BEGIN under autocommit; turn autocommit off for this transaction")
        # The server cannot refuse to commit an unfinished claim, and each of these methods would commit one.
        with ExitStack() as stack:
            for method in ("commit", "begin", "autocommit"):
                stack.enter_context(replacing(self._connection, method, refuse_commit))
            yield

    def _is_in_transaction(self) -> bool:
        # MySQL has no variable that tells, and mysqlclient does not show the server's status.
        try:
            self.execute("SET TRANSACTION READ WRITE")
        except self._connection.Error as error:
            if error_number(error) == _TRANSACTION_IN_PROGRESS:
                return True
            raise
        return False

    def _get_autocommit(self) -> bool:
        return bool(self._connection.get_autocommit())

    def _set_autocommit(self, is_on: bool) -> None:
        self._connection.autocommit(is_on)


def adapt_mysql(db: object, driver: str) -> Adapter | None:
    if not isinstance(db, import_module(f"{driver}.connections").Connection):
        return None
    return MySqlAdapter(db, import_module(f"{driver}.cursors").Cursor)
