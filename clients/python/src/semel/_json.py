"""One spelling for each JSON value, the same from every language."""

import json
from collections.abc import Mapping
from decimal import Decimal

from ._errors import InvalidArgumentError

# PostgreSQL's `numeric` holds no more digits than these, before the point and after it.
_MAX_WHOLE_DIGITS = 131072
_MAX_FRACTION_DIGITS = 16383


def canonical_json(value: object) -> str:
    """Spells a value as Semel fingerprints it: with members in one order, and numbers with every digit.

    It takes what `json.dumps` takes, and also any mapping and `Decimal`. The names of members must be strings.
    """
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, str):
        return json.dumps(require_storable(value), ensure_ascii=False)
    if isinstance(value, float):
        return _number(Decimal(float.__repr__(value)))
    if isinstance(value, int | Decimal):
        return _number(Decimal(value))
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(canonical_json, value)) + "]"
    if isinstance(value, Mapping):
        members = (f"{canonical_json(name)}: {canonical_json(value[name])}" for name in sorted(value, key=_place))
        return "{" + ", ".join(members) + "}"
    raise TypeError(f"a {type(value).__name__} is not JSON; turn it into a string, a number, a list or a dict")


def require_storable(text: str) -> str:
    """Refuses text that a driver or the database would fail on before Semel's own checks could see it."""
    if "\0" in text or text.encode(errors="ignore").decode() != text:
        raise InvalidArgumentError("text may not hold a NUL or half of a surrogate pair")
    return text


def _place(name: object) -> tuple[int, bytes]:
    if not isinstance(name, str):
        raise TypeError(f"the name of a JSON member is a string, not a {type(name).__name__}")
    encoded = require_storable(name).encode()
    return len(encoded), encoded


def _number(number: Decimal) -> str:
    if number.is_zero():
        return "0"
    if not number.is_finite() or not -_MAX_FRACTION_DIGITS <= number.adjusted() < _MAX_WHOLE_DIGITS:
        raise InvalidArgumentError("a number must be finite, and short enough to be written out")
    # `Decimal.normalize` would round to the precision of the thread's context.
    written = format(number, "f")
    return written.rstrip("0").rstrip(".") if "." in written else written
