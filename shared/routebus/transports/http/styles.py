"""Writing a parameter's value in its OpenAPI style."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import quote

from routebus.transports.call import ArgumentError
from routebus_contracts.jsontext import to_json
from routebus_contracts.specs import ParameterSpec

Pairs = list[tuple[str, str]]
Values = list[tuple[ParameterSpec, Any]]
Escape = Callable[[str], str]

escape: Escape = partial(quote, safe="")
# allowReserved stops short of the characters that would start another parameter or end the URL.
_escape_less: Escape = partial(quote, safe=":/?@!$'()*,[]")
_UNDEFINED: Any = object()
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}


def wire_name(parameter: ParameterSpec) -> str:
    return parameter.wire_name or parameter.name


def essence(media_type: object) -> str:
    return str(media_type or "").partition(";")[0].partition(",")[0].strip().lower()


def is_json(media_type: object) -> bool:
    return essence(media_type).endswith(("/json", "+json"))


def as_json(value: Any) -> str:
    return to_json(value).decode()


def as_text(parameter: ParameterSpec, value: Any) -> str:
    if value is None:
        raise ArgumentError(parameter.name, "null can be written only in JSON; leave it out")
    if isinstance(value, dict | list | tuple):
        raise ArgumentError(parameter.name, "its style has no way to write a nested value")
    return value if isinstance(value, str) else as_json(value)


@dataclass
class Omissions:
    """Outside JSON, null and an empty list or object are written by leaving them out (RFC 6570).

    A caller who meant "none" or "clear it" is warned, and a call that destroys something is refused.
    """

    destructive: bool
    warnings: list[str] = field(default_factory=list)

    def applied(self, values: Values) -> Values:
        kept = []
        for parameter, value in values:
            if (left := self._defined(parameter, value)) is not _UNDEFINED:
                kept.append((parameter, left))
            elif parameter.required and not isinstance(value, dict):
                kept.append((parameter, ""))
        return kept

    def _defined(self, parameter: ParameterSpec, value: Any) -> Any:
        in_body, styled = parameter.location == "body", parameter.style or parameter.explode is not None
        if value is None and not (is_json(parameter.content_type) and (in_body or parameter.required)):
            if in_body and not parameter.required:
                self._note(parameter)
            return _UNDEFINED
        if not styled and (is_json(parameter.content_type) or (in_body and isinstance(value, dict))):
            return value
        if not isinstance(value, dict | list | tuple) or not (value or _repeats(parameter)):
            return value
        if in_body and not styled:  # each item is written as JSON if it is not plain
            left = [item for item in value if item is not None] or _UNDEFINED
        else:
            left = _without_undefined(value)
        if left != (list(value) if isinstance(value, tuple) else value):
            self._note(parameter)
        return left

    def _note(self, parameter: ParameterSpec) -> None:
        reason = "its style has no way to write null or an empty value"
        if self.destructive:
            raise ArgumentError(parameter.name, f"{reason}; leave that out")
        self.warnings.append(f"in the argument {parameter.name[:100]}, {reason}, so that was left out")


def _without_undefined(value: Any) -> Any:
    if isinstance(value, dict):
        members = ((key, _without_undefined(item)) for key, item in value.items())
        return {key: item for key, item in members if item is not _UNDEFINED} or _UNDEFINED
    if isinstance(value, list | tuple):
        return [item for item in map(_without_undefined, value) if item is not _UNDEFINED] or _UNDEFINED
    return _UNDEFINED if value is None else value


def _repeats(parameter: ParameterSpec) -> bool:
    """Whether each item is a pair of its own, so that none leaves nothing to write."""
    if parameter.location in ("header", "path"):
        return False
    return parameter.style == "deepObject" or _explodes(parameter)


def _explodes(parameter: ParameterSpec) -> bool:
    return parameter.style in (None, "form", "cookie") if parameter.explode is None else parameter.explode


def _members(value: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """A list within an exploded object repeats its key."""
    for key, member in value.items():
        yield from ((key, item) for item in (member if isinstance(member, list | tuple) else [member]))


def _content(parameter: ParameterSpec, value: Any) -> Any:
    """A parameter that has a media type instead of a style is one piece of text."""
    if not parameter.content_type or parameter.style:
        return value
    return as_json(value) if is_json(parameter.content_type) else as_text(parameter, value)


def _join(parameter: ParameterSpec, value: Any, delimiter: str, escape: Escape, assign: bool = False) -> str:
    def piece(item: Any) -> str:
        return escape(as_text(parameter, item))

    if isinstance(value, dict) and assign:
        pieces = [f"{piece(key)}={piece(item)}" for key, item in _members(value)]
    elif isinstance(value, dict):
        pieces = [piece(item) for pair in value.items() for item in pair]
    elif isinstance(value, list | tuple):
        pieces = [piece(item) for item in value]
    else:
        return piece(value)
    if any(delimiter in text for text in pieces):
        raise ArgumentError(parameter.name, f"an item holds the delimiter {delimiter!r} that separates items")
    return delimiter.join(pieces)


def _delimiter(parameter: ParameterSpec, escape: Escape) -> str:
    return escape(_DELIMITERS[parameter.style]) if parameter.style in _DELIMITERS else ","


def path_text(parameter: ParameterSpec, value: Any) -> str:
    value, explode = _content(parameter, value), bool(parameter.explode)
    quoted = partial(quote, safe="/:@") if parameter.allow_reserved else escape
    if parameter.style == "label":
        return "." + _join(parameter, value, "." if explode else ",", quoted, explode)
    if parameter.style == "matrix":
        pairs = _pairs(parameter, value, explode, quoted)
        return "".join(f";{name}={text}" if text else f";{name}" for name, text in pairs)
    return _join(parameter, value, _delimiter(parameter, quoted), quoted, explode)


def header_text(parameter: ParameterSpec, value: Any) -> str:
    value = _content(parameter, value)
    return _join(parameter, value, _delimiter(parameter, str), str, bool(parameter.explode))


def form_pairs(parameter: ParameterSpec, value: Any, quoted: Escape = escape) -> Pairs:
    """Escaped names and values for a query string, a cookie or a form."""
    value = _content(parameter, value)
    if parameter.allow_reserved and parameter.location == "query":
        quoted = _escape_less
    if parameter.style == "deepObject":
        deep = _deep(parameter, wire_name(parameter), value)
        return [(quoted(name), quoted(text)) for name, text in deep]
    return _pairs(parameter, value, _explodes(parameter), quoted)


def _require_items(parameter: ParameterSpec, value: Any) -> None:
    if not value:
        raise ArgumentError(parameter.name, "its style has no way to write an empty value; leave it out")


def _pairs(parameter: ParameterSpec, value: Any, explode: bool, quoted: Escape) -> Pairs:
    name = quoted(wire_name(parameter))
    if not explode or not isinstance(value, dict | list | tuple):
        return [(name, _join(parameter, value, _delimiter(parameter, quoted), quoted))]
    _require_items(parameter, value)
    if isinstance(value, dict):
        return [(quoted(key), quoted(as_text(parameter, item))) for key, item in _members(value)]
    return [(name, quoted(as_text(parameter, item))) for item in value]


def _deep(parameter: ParameterSpec, name: str, value: Any) -> Iterator[tuple[str, str]]:
    if not isinstance(value, dict | list | tuple):
        yield name, as_text(parameter, value)
        return
    _require_items(parameter, value)
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if "[" in str(key) or "]" in str(key):
            raise ArgumentError(parameter.name, "a key holds a bracket, which its style uses for nesting")
        yield from _deep(parameter, f"{name}[{key}]", item)
