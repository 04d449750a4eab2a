"""Throwaway databases on the servers that `scripts/test` starts, and plain SQL on them."""

import os
import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import psycopg
import pymysql

ROOT = Path(__file__).parents[3]
SEMEL = Path(os.environ.get("SEMEL_BIN", ROOT / "target/debug/semel")).absolute()
PATIENCE = int(os.environ.get("SEMEL_PATIENCE_MS", "60000")) / 1000


def semel_command(*arguments):
    return subprocess.run([SEMEL, *arguments], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)


def run(connection, sql, *values):
    with connection.cursor() as cursor:
        cursor.execute(sql, values or None)
        return list(cursor.fetchall()) if cursor.description else []


class Database:
    """A new, empty database. Its own connection commits each statement, and so sees only what others have committed."""

    def __init__(self):
        self.server = os.environ[self.variable]
        self.name = f"python_{uuid4().hex}"
        self.url = f"{self.server}/{self.name}"
        parts = urlsplit(self.server)
        self.login = {"host": parts.hostname, "port": parts.port, "user": parts.username, "password": parts.password}
        with closing(self.connect(self.first_database)) as server:
            run(server, f"CREATE DATABASE {self.name}")
            self.configure(server)
        self.connection = self.connect()

    def configure(self, server):
        pass

    def close(self):
        self.connection.close()
        with closing(self.connect(self.first_database)) as server:
            run(server, self.drop.format(self.name))

    def run(self, sql, *values):
        return run(self.connection, sql, *values)

    def one(self, sql, *values):
        [(value,)] = self.run(sql, *values)
        return value

    def count(self, table):
        return self.one(f"SELECT count(*) FROM {table}")

    def await_waiters(self, count):
        wait_until(lambda: self.one(self.count_waiters) >= count)

    @contextmanager
    def other_transaction(self):
        with closing(self.connect()) as connection:
            run(connection, "BEGIN")
            yield connection
            run(connection, "COMMIT")


class Postgres(Database):
    kind = "postgres"
    variable = "SEMEL_TEST_POSTGRES"
    first_database = "postgres"
    prefix = "semel."
    django_engine = "django.db.backends.postgresql"
    sqlalchemy_scheme = "postgresql+psycopg"
    drop = "DROP DATABASE {} WITH (FORCE)"
    count_waiters = (
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    )
    count_unexpired = "SELECT count(*) FROM semel.claims WHERE expires_at >= now()"
    read_from_snapshot = "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL REPEATABLE READ"
    limit_lock_waits = "SET lock_timeout = '10ms'"
    # The session that looks for a deadlock first is the one that loses it.
    prepare_to_lose = "SET deadlock_timeout = '10ms'"
    prepare_to_win = "SET deadlock_timeout = '60s'"
    mark_session = "SELECT pg_advisory_xact_lock(4242)"
    end_marked_session = "SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE objid = 4242"

    def configure(self, server):
        # The role is named like Semel's schema, so the app's tables would otherwise be made there.
        run(server, f"ALTER DATABASE {self.name} SET search_path = public")

    def connect(self, name=None):
        return psycopg.connect(**self.login, dbname=name or self.name, autocommit=True)

    def call(self, connection, name, *values):
        """Makes one of Semel's calls with no library, and gives its row."""
        columns = "first, result::text" if name == "claim" else "*"
        return run(connection, f"SELECT {columns} FROM semel.{name}({', '.join(['%s'] * len(values))})", *values)[0]


class MySql(Database):
    kind = "mysql"
    variable = "SEMEL_TEST_MYSQL"
    first_database = "mysql"
    prefix = "semel_"
    django_engine = "django.db.backends.mysql"
    sqlalchemy_scheme = "mysql+pymysql"
    drop = "DROP DATABASE {}"
    # InnoDB's own list of waits is stale for as long as it is polled. No statement of these tests is slow by itself.
    count_waiters = """SELECT count(*) FROM information_schema.processlist
                       WHERE db = DATABASE() AND id <> CONNECTION_ID() AND info IS NOT NULL"""
    count_unexpired = "SELECT count(*) FROM semel_claims WHERE expires_at >= UNIX_TIMESTAMP(NOW(3)) * 1000"
    # MariaDB then refuses to read a row that is newer than the snapshot, as it does by default from 11.6.2.
    read_from_snapshot = "SET SESSION sql_notes = 1 /*M! , innodb_snapshot_isolation = ON */"
    limit_lock_waits = "SET innodb_lock_wait_timeout = 1"
    # The transaction that has written least is the one that loses a deadlock.
    prepare_to_lose = "DO 0"
    prepare_to_win = "UPDATE locks SET n = n + 1 WHERE id > 2"
    mark_session = "DO GET_LOCK(DATABASE(), 60)"
    end_marked_session = "KILL IS_USED_LOCK(DATABASE())"

    def connect(self, name=None):
        return pymysql.connect(**self.login, database=name or self.name, autocommit=True, ssl_disabled=True)

    def call(self, connection, name, *values):
        """Makes one of Semel's calls with no library, and gives its row. JSON must be canonical here."""
        values += (None,) * ({"claim": 6, "send": 7}.get(name, len(values)) - len(values))
        rows = run(connection, f"CALL semel_{name}({', '.join(['%s'] * len(values))})", *values)
        return [it.decode() if isinstance(it, bytes) else it for row in rows for it in row]


KINDS = [Postgres, MySql]
