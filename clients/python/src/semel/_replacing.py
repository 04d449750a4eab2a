"""Standing in for one object's method, where its library has no hook."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def replacing(target: object, method: str, replacement: Callable[..., object]) -> Iterator[None]:
    """The target must be in use by this thread alone, as a connection is."""
    attributes = vars(target)
    earlier = attributes.get(method)
    attributes[method] = replacement
    try:
        yield
    finally:
        if earlier is None:
            del attributes[method]
        else:
            attributes[method] = earlier
