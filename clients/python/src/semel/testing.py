"""For an app's own tests. They need no Semel process, since a message stays queued until a relay takes it."""

import json
from typing import Any

from ._adapters import Database, adapt
from ._transactions import atomically

__all__ = ["flush", "queued"]


def queued(db: Database, destination: str) -> dict[str, Any]:
    """Gives the payloads of a destination's queued messages by their keys, in the order of handing over."""
    adapter = adapt(db)
    rows = adapter.execute(adapter.dialect.list_queued, [destination])
    return {key: json.loads(payload) for key, payload in rows}


def flush(db: Database) -> None:
    """Empties the whole ledger: every key, message, binding and case. Never call it on a database that is in use."""
    adapter = adapt(db)

    def delete_rows() -> None:
        existing = adapter.execute(adapter.dialect.list_tables)
        for table in adapter.dialect.tables():
            if (table,) in existing and table != adapter.dialect.prefix + "schema_version":
                adapter.execute(f"DELETE FROM {table}")

    atomically(adapter, delete_rows)
