"""Transactions and savepoints for drivers that have only DB-API's `commit` and `rollback`."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .base import ALREADY_IN_TRANSACTION, Adapter, savepoint_name


class DbApiAdapter(Adapter):
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    @abstractmethod
    def _is_in_transaction(self) -> bool: ...

    @abstractmethod
    def _get_autocommit(self) -> bool: ...

    @abstractmethod
    def _set_autocommit(self, is_on: bool) -> None: ...

    def is_autocommitting(self) -> bool:
        return self._get_autocommit() and not self._is_in_transaction()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._is_in_transaction():
            raise RuntimeError(ALREADY_IN_TRANSACTION)
        # After a BEGIN under autocommit, work that outlived its transaction would commit each write by itself.
        had_autocommit = self._get_autocommit()
        self._set_autocommit(False)
        try:
            yield
            self._connection.commit()
        except BaseException:
            # If this fails the connection is broken, and the first error says why.
            with suppress(self._connection.Error):
                self._connection.rollback()
                self._set_autocommit(had_autocommit)
            raise
        self._set_autocommit(had_autocommit)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        name = savepoint_name()
        self.execute(f"SAVEPOINT {name}")
        try:
            yield
            self.execute(f"RELEASE SAVEPOINT {name}")
        except BaseException:
            self._undo(name)
            raise

    def _undo(self, savepoint: str) -> None:
        try:
            self.execute(f"ROLLBACK TO SAVEPOINT {savepoint}")
            self.execute(f"RELEASE SAVEPOINT {savepoint}")
        except self._connection.Error:
            # The savepoint went with its transaction. What the work has written since then has no claim.
            with suppress(self._connection.Error):
                self._connection.rollback()
