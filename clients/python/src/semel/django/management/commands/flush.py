"""Django's `flush`, which it also runs after each test that commits."""

from typing import Any

from django.core.management.commands import flush
from django.db import connections

import semel.testing
from semel._dialects import find_dialect
from semel._replacing import replacing


class Command(flush.Command):
    help = flush.Command.help + " It also empties Semel's ledger in that database."

    def handle(self, *args: Any, **options: Any) -> None:
        connection = connections[options["database"]]
        flush_models = connection.ops.execute_sql_flush

        def flush_all(statements: list[str]) -> None:
            flush_models(statements)
            if find_dialect(connection.vendor):
                semel.testing.flush(connection)

        # Django makes this call only once the user has confirmed, and tells of that in no other way.
        with replacing(connection.ops, "execute_sql_flush", flush_all):
            super().handle(*args, **options)
