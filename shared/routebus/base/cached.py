"""`functools.cached_property` without the lock that it has until Python 3.12, which one plan takes often."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class cached_property(Generic[T]):
    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        # Threads that race must end up with one object, because slots and keys are compared by identity.
        value: T = instance.__dict__.setdefault(self._name, self._compute(instance))
        return value
