"""Mail and calls that the relay delivers if the app's transaction commits."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal

from ._adapters import Database
from ._arguments import Id, optional_json, text
from ._errors import InvalidArgumentError
from ._json import canonical_json
from ._transactions import call_atomically

Cancellation = Literal["cancelled", "too_late", "missing"]
Rescheduling = Literal["rescheduled", "too_late", "missing"]


def send(
    db: Database,
    destination: str,
    key: Id,
    payload: object,
    *,
    delay: timedelta | None = None,
    fields: Mapping[str, object] | None = None,
    group: Id | None = None,
    traceparent: str | None = None,
) -> bool:
    """Hands over a message. Gives False for a repeat, and raises `KeyReusedError` if that has another payload."""
    seconds = 0.0 if delay is None else delay.total_seconds()
    message = text(destination), text(key), canonical_json(payload)
    return bool(call_atomically(db, "send", *message, seconds, optional_json(fields), text(group), text(traceparent)))


def cancel(db: Database, destination: str, key: Id) -> Cancellation:
    """Takes a message back, unless it may have had its effect. Its key stays used."""
    result: Cancellation = call_atomically(db, "cancel", text(destination), text(key))
    return result


def reschedule(db: Database, destination: str, key: Id, at: datetime) -> Rescheduling:
    """Moves a queued message to the time `at`, which must have a time zone."""
    if at.utcoffset() is None:
        raise InvalidArgumentError("a time must have a time zone")
    result: Rescheduling = call_atomically(db, "reschedule", text(destination), text(key), at.timestamp())
    return result
