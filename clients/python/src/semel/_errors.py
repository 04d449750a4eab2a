"""Semel's own errors. Any other error of the database is raised as the driver or the framework raised it."""

from collections.abc import Iterator


class SemelError(Exception):
    """Each error that Semel raises for a call is one of these."""


class InvalidArgumentError(SemelError):
    """A name, caller, key or other argument is not valid."""


class KeyReusedError(SemelError):
    """The key was used for a different request or payload."""


class BrokenTransactionError(SemelError):
    """The work ended its transaction, went on after an error that had ended it, or claimed its own key again."""


class UnfinishedClaimError(SemelError):
    """On MySQL, the key was committed before its work had ended, as DDL does. A person must settle it."""


BY_SQLSTATE: dict[str, type[SemelError]] = {
    "SE001": InvalidArgumentError,
    "SE002": KeyReusedError,
    "SE003": BrokenTransactionError,
    "SE004": BrokenTransactionError,
    "SE005": UnfinishedClaimError,
}

WORK_BROKE_TRANSACTION = (
    "the transaction cannot go on, because the work committed, rolled back or ignored an error of the database; "
    "let such errors leave the work, or catch them outside a savepoint"
)


def causes(error: BaseException) -> Iterator[BaseException]:
    """Gives the error and those that it was raised from. Django and SQLAlchemy keep the driver's error there."""
    seen: set[int] = set()
    cause: BaseException | None = error
    while cause is not None and id(cause) not in seen:
        seen.add(id(cause))
        yield cause
        cause = cause.__cause__
