"""Conditions that a rule puts on an argument."""

import operator
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, Self

from pydantic import StrictBool, StrictFloat, StrictInt, StrictStr, model_validator

from routebus_contracts.base import StrictModel

Scalar = StrictStr | StrictBool | StrictInt | StrictFloat
Number = StrictInt | StrictFloat

_BOUNDS = {"below": operator.lt, "at_most": operator.le, "above": operator.gt, "at_least": operator.ge}


def _kind(value: object) -> type:
    return float if type(value) is int else type(value)


class Condition(StrictModel):
    """Every test that is set must hold. `matches` is a shell-style pattern."""

    one_of: list[Scalar] | None = None
    none_of: list[Scalar] | None = None
    matches: str | None = None
    below: Number | None = None
    at_most: Number | None = None
    above: Number | None = None
    at_least: Number | None = None

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if all(test is None for _, test in self):
            raise ValueError(f"give at least one of {', '.join(type(self).model_fields)}")
        return self

    def holds(self, value: object) -> bool | None:
        """`None` when the value is absent or of a kind that a test cannot judge."""
        verdicts = [_judge(name, test, value) for name, test in self if test is not None]
        return None if None in verdicts else all(verdicts)


def _judge(name: str, test: Any, value: Any) -> bool | None:
    if name in _BOUNDS:
        return _BOUNDS[name](value, test) if _kind(value) is float and value == value else None
    if name == "matches":
        # "docs/../secrets" matches "docs/*" and is not under docs.
        judgeable = isinstance(value, str) and ".." not in value.replace("\\", "/").split("/")
        return fnmatchcase(value, test) if judgeable else None
    comparable = [item for item in test if _kind(item) is _kind(value)]
    if value is None or (test and not comparable):
        return None
    return (value in comparable) == (name == "one_of")


def argument_at(arguments: Mapping[str, Any], name: str) -> object:
    """The argument of that name, else the value at that dotted path, else `None`."""
    if name in arguments:
        return arguments[name]
    value: object = arguments
    for key in name.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value
