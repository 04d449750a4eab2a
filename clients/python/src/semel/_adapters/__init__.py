"""What differs between drivers and frameworks: how to run a statement, a transaction and a savepoint."""

from typing import TypeAlias

from .base import Adapter, Row, savepoint_name

__all__ = ["Adapter", "Database", "Row", "adapt", "savepoint_name"]

Database: TypeAlias = object
"""A DB-API connection, Django's `connection`, or a SQLAlchemy `Session` or `Connection`.

None of those packages need be installed, so their types cannot be named here.
"""

_WHAT_TO_PASS = (
    "pass the connection that your work writes through: a connection of psycopg, psycopg2, PyMySQL or mysqlclient, "
    "django.db.connection, or a SQLAlchemy Session or Connection. From a pool or an Engine, take a connection first"
)


def adapt(db: Database) -> Adapter:
    """Imports only the package that `db` comes from."""
    packages = {base.__module__.partition(".")[0] for base in type(db).__mro__}
    adapter: Adapter | None = None
    if "django" in packages:
        from .django import adapt_django

        adapter = adapt_django(db)
    elif "sqlalchemy" in packages:
        from .sqlalchemy import adapt_sqlalchemy

        adapter = adapt_sqlalchemy(db)
    elif "psycopg" in packages:
        from .psycopg import adapt_psycopg

        adapter = adapt_psycopg(db)
    elif "psycopg2" in packages:
        from .psycopg2 import adapt_psycopg2

        adapter = adapt_psycopg2(db)
    elif drivers := packages & {"pymysql", "MySQLdb"}:
        from .mysql import adapt_mysql

        adapter = adapt_mysql(db, drivers.pop())
    if adapter is None:
        raise TypeError(f"Semel cannot use a {type(db).__name__}; {_WHAT_TO_PASS}")
    return adapter
