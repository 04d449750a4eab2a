"""Create-or-get: work that commits once for a key."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Generic, TypeVar

from ._adapters import Database, adapt
from ._arguments import Id, optional_json, text
from ._json import canonical_json
from ._transactions import atomically, call, call_atomically, run_work

T = TypeVar("T")


@dataclass(frozen=True)
class Once(Generic[T]):
    """What `once` gives."""

    value: T
    """The result of the work, as it is read from its JSON. The first call and its duplicates get equal values."""
    duplicate: bool
    """Whether an earlier call did the work."""


def once(
    db: Database,
    name: str,
    caller: Id,
    key: Id,
    work: Callable[[], T],
    *,
    request: object = None,
    fields: Mapping[str, object] | None = None,
    keep: timedelta | None = timedelta(days=35),
) -> Once[T]:
    """Runs `work` unless this caller's key has a result under this name, and gives that result.

    The work must write through `db`, must neither commit nor roll back, and must return plain JSON. If it raises,
    its writes are undone and the key stays free. A duplicate waits for the first call's transaction to end.

    Under autocommit, `once` commits, and runs the work again after a deadlock or a serialization failure.
    Otherwise it joins the open transaction under a savepoint, and the app commits.

    A key that comes with another `request` raises `KeyReusedError`. The console finds the key by its `fields`. It is
    kept for `keep`, or for ever if that is None. The caller is `""` for a key that belongs to no user.
    """
    adapter = adapt(db)
    claimed = text(name), text(caller), text(key)
    details = optional_json(request), optional_json(fields), None if keep is None else keep.total_seconds()

    def create_or_get() -> Once[T]:
        is_first, result = call(adapter, "claim", *claimed, *details)
        if is_first:
            result = _result_json(run_work(adapter, work))
            call(adapter, "finish", *claimed, result)
        return Once(json.loads(result), duplicate=not is_first)

    return atomically(adapter, create_or_get)


def forget(db: Database, name: str, caller: Id, key: Id) -> bool:
    """Frees a finished claim, so that its work can run again. Says whether there was one."""
    return bool(call_atomically(db, "forget", text(name), text(caller), text(key)))


def _result_json(value: object) -> str:
    try:
        # This refuses a `Decimal`, which would come back as a float.
        json.dumps(value)
    except TypeError as error:
        raise TypeError(f"the work must return plain JSON, with an amount or a date as a string: {error}") from None
    return canonical_json(value)
