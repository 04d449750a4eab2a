"""Making Semel's schema from an app's own migrations."""

from ._adapters import Adapter, Database, adapt
from ._errors import SemelError

_SCHEMA_VERSION = 2


def migrate(db: Database) -> None:
    """Makes Semel's tables and functions, unless the database has them. It is safe to repeat.

    On PostgreSQL it joins an open transaction, like every other call. On MySQL it commits that, as all DDL does.
    """
    adapter = adapt(db)
    versions = _installed(adapter)
    if versions and versions[0] < _SCHEMA_VERSION:
        # The nodes of the older release must be stopped first, which an app's deployment cannot know.
        raise SemelError("this database has the schema of an older Semel; upgrade it with `semel migrate` first")
    if versions and versions[1] > _SCHEMA_VERSION:
        raise SemelError("this database has the schema of a newer Semel; upgrade this package")
    # A dump of MySQL leaves out the procedures.
    if not versions or not adapter.execute(adapter.dialect.find_claim):
        for script in adapter.dialect.split(adapter.dialect.schema()):
            adapter.execute(script)


def _installed(adapter: Adapter) -> tuple[int, int] | None:
    """Gives the schema's version, and the oldest version that a release must know to use it."""
    table = adapter.dialect.prefix + "schema_version"
    if (table,) not in adapter.execute(adapter.dialect.list_tables):
        return None
    # A schema that was left half made has no row.
    rows = adapter.execute(f"SELECT version, usable_from FROM {table}")
    return (rows[0][0], rows[0][1]) if rows else None
