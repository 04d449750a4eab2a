"""What differs between databases: their SQL, and how their drivers report errors."""

from .base import Call, Dialect
from .mysql import MYSQL
from .postgres import POSTGRES

__all__ = ["DIALECTS", "POSTGRES", "Call", "Dialect", "find_dialect"]

DIALECTS = [POSTGRES, MYSQL]


def find_dialect(vendor: str) -> Dialect | None:
    """Finds a database by the name that Django or SQLAlchemy has for it."""
    return next((dialect for dialect in DIALECTS if vendor in dialect.vendors), None)
