"""Each way in which an app can hold a connection, behind one interface."""

from contextlib import closing, contextmanager
from functools import cache, partial

import MySQLdb.cursors
import psycopg
import psycopg2
import psycopg2.extras
import pymysql
import sqlalchemy
from django import db as django_db
from sqlalchemy.orm import Session

import semel
from servers import run

DATABASE_ERRORS = (
    psycopg.Error,
    psycopg2.Error,
    pymysql.Error,
    MySQLdb.Error,
    django_db.Error,
    sqlalchemy.exc.DBAPIError,
)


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


class MySqlApp(DbApiApp):
    @contextmanager
    def transaction(self):
        self.db.autocommit(False)
        try:
            yield
            self.commit()
        finally:
            self.rollback()
            self.db.autocommit(self.is_autocommitting)


def connect_mysql(driver, charset, database, autocommit):
    options = {"charset": charset, "autocommit": autocommit, "cursorclass": driver.cursors.DictCursor}
    return driver.connect(**database.login, database=database.name, **options)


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
    ("mysql", "pymysql"): partial(MySqlApp, partial(connect_mysql, pymysql, "utf8mb4"), False),
    ("mysql", "mysqlclient-autocommit-latin1"): partial(MySqlApp, partial(connect_mysql, MySQLdb, "latin1"), True),
    ("mysql", "django"): DjangoApp,
    ("mysql", "session"): partial(SqlAlchemyApp, "mysql+mysqldb", Session),
    ("mysql", "sqlalchemy-connection"): partial(SqlAlchemyApp, "mysql+pymysql", sqlalchemy.Engine.connect),
}


def connect(way, database):
    return closing(WAYS[way](database))
