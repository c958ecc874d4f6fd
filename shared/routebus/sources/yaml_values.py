"""YAML 1.2 as JSON values.

libyaml parses. Values are built here from its events, because the loaders that read 1.2 either
copy every alias or overflow the native stack on deep nesting, which ends the process.
"""

import math
import re
from dataclasses import dataclass
from typing import Any

import yaml

from routebus.base.errors import SchemaSourceError, TooLargeError
from routebus.sources.limits import MAX_ALIASED_VALUES, MAX_BYTES, MAX_DEPTH, MAX_VALUES, MAX_WARNINGS

_WORDS: dict[str, Any] = {
    spelling: value
    for word, value in {"": None, "~": None, "null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(
    r"(?P<int>[-+]?[0-9]{1,100})|(?P<based>0o[0-7]{1,100}|0x[0-9a-fA-F]{1,100})"
    r"|[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?"
)
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_NO_KEY: Any = object()


def _plain(source: str) -> Any:
    """The core schema: dates and `NO` stay text, as does a number that JSON cannot hold."""
    if source in _WORDS:
        return _WORDS[source]
    if not (match := _NUMBER.fullmatch(source)):
        return source
    if match.lastgroup:
        return int(source, 10 if match.lastgroup == "int" else 0)
    return number if math.isfinite(number := float(source)) else source


@dataclass(slots=True)
class _Open:
    """A list or mapping being read, with the totals at its start."""

    value: Any
    anchor: str | None = None
    values: int = 0
    characters: int = 0
    key: Any = _NO_KEY


class _Builder:
    def __init__(self, warnings: list[str]) -> None:
        self._warnings = warnings
        self._stack = [_Open([])]
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = self._aliased = self._characters = 0

    def read(self, source: str) -> list[Any]:
        for event in iter(yaml.CBaseLoader(source).get_event, None):
            kind = type(event)
            if kind is yaml.ScalarEvent:
                self._scalar(event)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                self._open({} if kind is yaml.MappingStartEvent else [], event)
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                self._close(event)
            elif kind is yaml.AliasEvent:
                self._alias(event)
        return [document for document in self._stack[0].value if document is not None]

    def _scalar(self, event: Any) -> None:
        value, top = event.value, self._stack[-1]
        self._characters += len(value)
        is_key = top.key is _NO_KEY and type(top.value) is dict
        if not is_key and (event.tag in _TYPED_TAGS if event.tag else event.implicit[0]):
            value = _plain(value)
        if event.anchor:
            self._anchors[event.anchor] = (value, 1, len(event.value))
        if is_key and value not in top.value:
            top.key = value
        else:
            self._put(value, event)

    def _open(self, value: Any, event: Any) -> None:
        if len(self._stack) > MAX_DEPTH:
            raise TooLargeError(f"line {_line(event)} is nested more than {MAX_DEPTH} levels deep")
        self._stack.append(_Open(value, event.anchor, self._values, self._characters))

    def _close(self, event: Any) -> None:
        done = self._stack.pop()
        value = _merged(done.value) if type(done.value) is dict and "<<" in done.value else done.value
        if done.anchor:
            size = (self._values - done.values + 1, self._characters - done.characters)
            self._anchors[done.anchor] = (value, *size)
        self._put(value, event)

    def _alias(self, event: Any) -> None:
        if event.anchor not in self._anchors:
            raise SchemaSourceError(
                f"line {_line(event)}: the alias *{event.anchor} has no finished anchor before it; "
                "write a cycle with $ref"
            )
        value, values, characters = self._anchors[event.anchor]
        self._values += values
        self._aliased += values
        self._characters += characters
        if self._aliased > MAX_ALIASED_VALUES or self._characters > MAX_BYTES:
            raise TooLargeError(
                f"its YAML aliases expand to more than {MAX_ALIASED_VALUES:,} values "
                f"or {MAX_BYTES >> 20} MiB; share schemas with $ref"
            )
        self._put(value, event)

    def _put(self, value: Any, event: Any) -> None:
        top = self._stack[-1]
        if type(top.value) is list:
            top.value.append(value)
        elif top.key is not _NO_KEY:
            top.value[top.key], top.key = value, _NO_KEY
        elif isinstance(value, dict | list):
            raise SchemaSourceError(f"line {_line(event)}: a key must be text; quote a value with braces")
        else:
            top.key = str(value)
            if top.key in top.value and len(self._warnings) < MAX_WARNINGS:
                self._warnings.append(f"line {_line(event)} repeats the key {top.key!r}; the last one counts")
            return
        self._values += 1
        if self._values > MAX_VALUES:
            raise TooLargeError(f"it holds more than {MAX_VALUES:,} values; split it")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _merged(value: dict[str, Any]) -> dict[str, Any]:
    """`<<` left the standard with 1.2, but API documents still use it."""
    bases = value["<<"] if isinstance(value["<<"], list) else [value["<<"]]
    if not all(isinstance(base, dict) for base in bases):
        return value
    del value["<<"]
    return {key: item for part in (*reversed(bases), value) for key, item in part.items()}


def _culprit(source: str, error: yaml.MarkedYAMLError) -> str:
    """A character that cannot be seen, on the faulty line or the one before."""
    line = error.problem_mark.line if error.problem_mark else 0
    near = "".join(source.split("\n", line + 1)[max(line - 1, 0) : line + 1])
    found = [
        name for character, name in {"\t": "a tab", "\xa0": "a no-break space"}.items() if character in near
    ]
    return f"; {found[0]} near there may need to be a plain space" if found else ""


def parse_yaml(source: str, warnings: list[str]) -> Any:
    try:
        documents = _Builder(warnings).read(source)
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml scans ahead, and may meet its own limit first
            raise TooLargeError(f"it is nested more than {MAX_DEPTH} levels deep") from None
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise SchemaSourceError(
            f"it is not valid YAML: {where}{error.problem}{_culprit(source, error)}"
        ) from None
    except yaml.YAMLError as error:
        raise SchemaSourceError(f"it is not valid YAML: {str(error).splitlines()[0]}") from None
    if len(documents) > 1:
        raise SchemaSourceError(f"it holds {len(documents)} YAML documents; save each in a file of its own")
    return documents[0] if documents else None
