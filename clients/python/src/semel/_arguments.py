"""Python's values as the SQL calls take them. Which values are valid is for the database to say."""

from typing import TypeAlias
from uuid import UUID

from ._errors import InvalidArgumentError
from ._json import canonical_json, require_storable

Id: TypeAlias = str | int | UUID


def text(value: Id | None) -> str | None:
    """Gives an id as text, so that 7 and "7" are one id. None stays NULL, which is refused where an id is needed."""
    if value is None:
        return None
    if isinstance(value, str):
        # A member of an enumeration would otherwise be sent by its name.
        return require_storable(str.__str__(value))
    if isinstance(value, int) and not isinstance(value, bool):
        return int.__repr__(value)
    if isinstance(value, UUID):
        return str(value)
    # The `str` of a model is a label, which can change and which two rows can share.
    raise InvalidArgumentError(f"a name, caller, key or id is a string, an int or a UUID, not a {type(value).__name__}")


def optional_json(value: object) -> str | None:
    return None if value is None else canonical_json(value)
