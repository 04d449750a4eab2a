"""SQLAlchemy's sessions and connections."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import Connection
from sqlalchemy.exc import InvalidRequestError, StatementError
from sqlalchemy.orm import Session, scoped_session

from .._errors import WORK_BROKE_TRANSACTION, BrokenTransactionError
from .._replacing import replacing
from .base import ALREADY_IN_TRANSACTION, Adapter, Row, as_rows, refuse_commit, require_dialect


class SqlAlchemyAdapter(Adapter):
    def __init__(self, db: Session | Connection) -> None:
        self._db = db
        self.dialect = require_dialect((db.get_bind() if isinstance(db, Session) else db).dialect.name)

    def execute(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        options = {"no_parameters": not values}
        try:
            result = self._connection().exec_driver_sql(sql, tuple(values), execution_options=options)
        except InvalidRequestError as error:
            raise BrokenTransactionError(WORK_BROKE_TRANSACTION) from error
        except StatementError as error:
            # A request, a result or a payload may hold a secret, which must not reach a log.
            error.hide_parameters = True
            raise
        return as_rows(result) if result.returns_rows else []

    def is_autocommitting(self) -> bool:
        return False

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._db.in_transaction():
            raise RuntimeError(ALREADY_IN_TRANSACTION)
        with self._db.begin():
            self._require_transactions()
            yield

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        self._require_transactions()
        failure: BaseException | None = None
        try:
            with self._db.begin_nested():
                try:
                    yield
                except BaseException as error:
                    failure = error
                    raise
        except StatementError as error:
            if failure is None or failure is error:
                raise
            # The savepoint went with its transaction. The first error says why, and whether a retry can help.
            self._db.rollback()
            raise failure from failure.__cause__

    def guarding_work(self) -> AbstractContextManager[object]:
        # An exception from SQLAlchemy's own `commit` event would leave the session unable to roll back.
        return replacing(self._db, "commit", refuse_commit)

    def _connection(self) -> Connection:
        return self._db.connection() if isinstance(self._db, Session) else self._db

    def _require_transactions(self) -> None:
        connection = self._connection()
        if connection.dialect.detect_autocommit_setting(connection.connection):
            raise RuntimeError('Semel needs a transaction, and isolation_level="AUTOCOMMIT" allows none')


def adapt_sqlalchemy(db: object) -> Adapter | None:
    if isinstance(db, scoped_session):
        db = db()
    return SqlAlchemyAdapter(db) if isinstance(db, Session | Connection) else None
