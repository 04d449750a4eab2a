"""Values that may have only one owner, such as the reference of a bank transfer."""

from ._adapters import Database
from ._arguments import Id, text
from ._transactions import call_atomically


def bind(db: Database, name: str, value: Id, owner: Id) -> str:
    """Gives the value's owner as text: the first to bind it. A binding never expires."""
    return str(call_atomically(db, "bind", text(name), text(value), text(owner)))


def unbind(db: Database, name: str, value: Id, owner: Id) -> bool:
    """Frees the value if it has that owner, and says whether it did."""
    return bool(call_atomically(db, "unbind", text(name), text(value), text(owner)))
