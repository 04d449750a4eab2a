"""Each way in which an app can hold a connection, behind one interface."""

from contextlib import closing, contextmanager
from functools import cache, partial

import psycopg
import psycopg2
import psycopg2.extras
import sqlalchemy
from django import db as django_db
from sqlalchemy.orm import Session

import semel
from servers import run

DATABASE_ERRORS = (psycopg.Error, psycopg2.Error, django_db.Error, sqlalchemy.exc.DBAPIError)


class App:
    is_autocommitting = False

    def owned(self, work):
        """Does the work in a transaction that the library owns."""
        return work() if self.is_autocommitting else semel.transaction(self.db, work)

    def execute(self, sql):
        run(self.db, sql)

    def commit(self):
        self.db.commit()

    def rollback(self):
        self.db.rollback()

    def close(self):
        self.db.close()


class DbApiApp(App):
    def __init__(self, connect, is_autocommitting, database):
        self.is_autocommitting = is_autocommitting
        self.db = connect(database, is_autocommitting)

    @contextmanager
    def transaction(self):
        if self.is_autocommitting:
            self.execute("BEGIN")
        try:
            yield
        except BaseException:
            self.execute("ROLLBACK") if self.is_autocommitting else self.rollback()
            raise
        self.execute("COMMIT") if self.is_autocommitting else self.commit()


# An app's own choice of rows must not matter to the library.
def connect_psycopg(database, autocommit):
    return psycopg.connect(database.url, autocommit=autocommit, row_factory=psycopg.rows.dict_row)


def connect_psycopg2(database, autocommit):
    connection = psycopg2.connect(database.url, cursor_factory=psycopg2.extras.RealDictCursor)
    connection.autocommit = autocommit
    return connection


class DjangoApp(App):
    is_autocommitting = True

    def __init__(self, database):
        self.db = django_db.connections[database.kind]
        self.transaction = partial(django_db.transaction.atomic, database.kind)


@cache
def engine(database, scheme):
    return sqlalchemy.create_engine(
        sqlalchemy.make_url(database.url).set(drivername=scheme), poolclass=sqlalchemy.NullPool
    )


class SqlAlchemyApp(App):
    def __init__(self, scheme, connect, database):
        self.db = connect(engine(database, scheme))
        self.transaction = self.db.begin

    def execute(self, sql):
        self.db.execute(sqlalchemy.text(sql))


WAYS = {
    ("postgres", "psycopg"): partial(DbApiApp, connect_psycopg, False),
    ("postgres", "psycopg-autocommit"): partial(DbApiApp, connect_psycopg, True),
    ("postgres", "psycopg2"): partial(DbApiApp, connect_psycopg2, False),
    ("postgres", "psycopg2-autocommit"): partial(DbApiApp, connect_psycopg2, True),
    ("postgres", "django"): DjangoApp,
    ("postgres", "session"): partial(SqlAlchemyApp, "postgresql+psycopg", Session),
    ("postgres", "sqlalchemy-connection"): partial(SqlAlchemyApp, "postgresql+psycopg2", sqlalchemy.Engine.connect),
}


def connect(way, database):
    return closing(WAYS[way](database))
