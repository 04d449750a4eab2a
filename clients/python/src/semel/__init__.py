"""Exactly once, in your own transaction.

Each function first takes the app's own connection: a DB-API connection, Django's `connection`, or a SQLAlchemy
`Session` or `Connection`. It joins the transaction that is open there. Only under autocommit does it commit.
"""

from ._adapters import Database
from ._bindings import bind, unbind
from ._errors import BrokenTransactionError, InvalidArgumentError, KeyReusedError, SemelError, UnfinishedClaimError
from ._json import canonical_json
from ._messages import cancel, reschedule, send
from ._migration import migrate
from ._once import Once, forget, once
from ._transactions import is_retryable, transaction

__all__ = [
    "BrokenTransactionError",
    "Database",
    "InvalidArgumentError",
    "KeyReusedError",
    "Once",
    "SemelError",
    "UnfinishedClaimError",
    "bind",
    "cancel",
    "canonical_json",
    "forget",
    "is_retryable",
    "migrate",
    "once",
    "reschedule",
    "send",
    "transaction",
    "unbind",
]
