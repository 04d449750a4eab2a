"""Django's connections. Its `atomic` forbids `commit` and `rollback` inside, and keeps `on_commit` hooks in step."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from django.db import connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils.connection import ConnectionProxy

from .._errors import WORK_BROKE_TRANSACTION, BrokenTransactionError
from .base import ALREADY_IN_TRANSACTION, Adapter, Row, fetch, require_dialect


class DjangoAdapter(Adapter):
    def __init__(self, alias: str) -> None:
        self._connection = connections[alias]
        self.dialect = require_dialect(self._connection.vendor)

    def execute(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        if self._connection.needs_rollback:
            raise BrokenTransactionError(WORK_BROKE_TRANSACTION)
        return fetch(self._connection.cursor(), sql, values)

    def is_autocommitting(self) -> bool:
        return self._connection.get_autocommit()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if not self.is_autocommitting() and not self._connection.in_atomic_block:
            raise RuntimeError(ALREADY_IN_TRANSACTION)
        # A durable block refuses to be nested, except in the transaction that a `TestCase` puts around a test.
        with transaction.atomic(self._connection.alias, durable=True):
            self._connection.on_commit(lambda: setattr(self, "has_committed", True))
            yield

    def savepoint(self) -> AbstractContextManager[object]:
        return transaction.atomic(self._connection.alias)


def adapt_django(db: object) -> Adapter | None:
    # `atomic` knows a connection only by its alias, so it could not cover a copy or another thread's connection.
    if isinstance(db, ConnectionProxy) or (isinstance(db, BaseDatabaseWrapper) and db is connections[db.alias]):
        return DjangoAdapter(db.alias)
    return None
