"""What the library needs to know of a database."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

Call = Literal["claim", "finish", "forget", "bind", "unbind", "send", "cancel", "reschedule"]


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str
    """The name of the file, beside this one, that holds what `semel migrate --print` prints."""
    vendors: Sequence[str]
    """The names that Django and SQLAlchemy have for the database."""
    prefix: str
    """What the name of each of Semel's tables starts with."""
    calls: Mapping[Call, str]
    """The SQL of each call. It takes JSON as text, a length of time in seconds, and a time in seconds since 1970."""
    encode: Callable[[object], object]
    """Gives one argument of a call in the form that its SQL expects."""
    list_tables: str
    """A query for the full name of each table that has the prefix."""
    find_claim: str
    """A query that gives a row if the database has the call `claim`."""
    list_queued: str
    """A query for the key and the payload of each message that is queued for one destination."""
    split: Callable[[str], Sequence[str]]
    """Divides a script into parts that a driver can run in one call each."""
    refusal: Callable[[BaseException], tuple[str, str] | None]
    """Gives the SQLSTATE and the message that a driver's error means, if it came from one of the calls."""
    is_conflict: Callable[[BaseException], bool]
    """Says whether a driver's error is a deadlock or a serialization failure."""
    is_savepoint_lost: Callable[[BaseException], bool]
    """Says whether a driver's error means that a savepoint's transaction has failed or ended."""

    def schema(self) -> str:
        return files(__package__).joinpath(f"{self.name}.sql").read_text(encoding="utf-8")

    def tables(self) -> list[str]:
        """Gives the full names of Semel's tables. An app's own table may have the prefix too."""
        return re.findall(r"^\s*CREATE TABLE (?:IF NOT EXISTS )?([\w.]+)", self.schema(), re.MULTILINE)
