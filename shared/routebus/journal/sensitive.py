"""Which arguments are sensitive, at any depth, and removing their values from data and from free text."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus
from weakref import WeakKeyDictionary

import msgspec

from routebus.catalog.overrides import settings_for
from routebus.catalog.routes import Route
from routebus.catalog.schemas import REF_PREFIX, objects_in, reachable
from routebus.config.planning import RouteSettings
from routebus.journal.secret_words import is_secret, names_a_secret
from routebus_contracts.base import Json

MASK = "[redacted]"
Found = list[tuple[str, Any]]
"""The path and the value of everything that was masked."""

_marked: WeakKeyDictionary[Route, frozenset[str]] = WeakKeyDictionary()


def _is_secret(schema: Json) -> bool:
    return schema.get("format") == "password" or schema.get("writeOnly") is True


def _holds_secret(schema: Any) -> bool:
    return any(map(_is_secret, objects_in(schema)))


def marked(route: Route) -> frozenset[str]:
    """The arguments that the spec marks as sensitive, wholly or in part; "*" if undeclared ones may be."""
    if (names := _marked.get(route)) is None:
        whole = route.input_schema
        schemas = whole["properties"] | {
            "*": {k: v for k, v in whole.items() if k not in ("properties", "$defs")}
        }
        names = _marked[route] = frozenset(
            {
                name
                for name, schema in schemas.items()
                if _holds_secret([schema, reachable(schema, route.shared)])
            }
            | {name for name, parameter in route.parameters.items() if parameter.sensitive}
        )
    return names


def secret_names(route: Route) -> Iterator[str]:
    """The names, at any depth, whose own value is sensitive."""
    yield from (name for name, parameter in route.parameters.items() if parameter.sensitive)
    masker, whole = _Masker(route.shared, set(), set()), route.input_schema
    for node in objects_in([whole, reachable(whole, route.shared)]):
        if isinstance(properties := node.get("properties"), dict):
            yield from (
                name for name, own in properties.items() if any(map(_is_secret, masker.alternatives([own])))
            )


def configured(route: Route, routes: Mapping[str, RouteSettings]) -> list[str]:
    return settings_for(route, routes).sensitive if routes else []


def mask_arguments(route: Route, arguments: Json, routes: Mapping[str, RouteSettings]) -> tuple[Json, Found]:
    """A configured or plainly secret name counts at any depth, as does a dotted path such as `user.pin`."""
    names, local = marked(route), configured(route, routes)
    if not names and not local and not names_a_secret(arguments):
        return arguments, []
    paths = {name for name in names if name in route.parameters and route.parameters[name].sensitive}
    masker = _Masker(route.shared, set(local), paths | set(local))
    schemas = list(masker.alternatives([route.input_schema]))
    return masker.members(arguments, schemas, ""), masker.found


def mask_names(arguments: Json, names: set[str]) -> tuple[Json, Found]:
    masker = _Masker({}, names, names)
    return masker.members(arguments, [], ""), masker.found


class _Masker:
    def __init__(self, shared: Mapping[str, Json], names: set[str], paths: set[str]) -> None:
        self.shared, self.names, self.paths = shared, names, paths
        self.found: Found = []

    def alternatives(self, schemas: list[Any]) -> Iterator[Json]:
        """Every schema that may describe a value: one secret branch is enough to hide it."""
        seen: set[int] = set()
        while schemas:
            schema = schemas.pop()
            if isinstance(schema, list):
                schemas.extend(schema)
            elif isinstance(schema, dict) and id(schema) not in seen:
                seen.add(id(schema))
                yield schema
                schemas.extend(schema.get(word) for word in ("allOf", "anyOf", "oneOf", "then", "else"))
                schemas.append(self._target(schema.get("$ref")))

    def _target(self, ref: object) -> Any:
        if not isinstance(ref, str):
            return None
        node: Any = self.shared
        for step in ref.removeprefix(REF_PREFIX).split("/"):
            node = node.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(node, Mapping) else None
        return node

    def members(self, value: Json, schemas: list[Json], prefix: str) -> Json:
        masked = {}
        for name, member in value.items():
            described = [own for schema in schemas for own in _member_schemas(schema, name)]
            named = name in self.names or is_secret(name, member)
            masked[name] = self._value(member, described, f"{prefix}{name}", named)
        return masked

    def _value(self, value: Any, described: list[Any], path: str, named: bool = False) -> Any:
        schemas = list(self.alternatives(described))
        if named or path in self.paths or any(map(_is_secret, schemas)):
            self.found.append((path, value))
            return MASK
        if isinstance(value, dict):
            return self.members(value, schemas, f"{path}.")
        if isinstance(value, list | tuple):
            items = [schema.get(word) for schema in schemas for word in ("items", "prefixItems", "contains")]
            return [self._value(item, list(items), path) for item in value]
        return value


def _member_schemas(schema: Json, name: str) -> list[Any]:
    properties, patterns = schema.get("properties"), schema.get("patternProperties")
    if isinstance(properties, dict) and name in properties:
        return [properties[name]]
    return [schema.get("additionalProperties"), *(patterns.values() if isinstance(patterns, dict) else ())]


T = TypeVar("T")
SHORT = 4
"""A value shorter than this is removed only as a whole word, or it would shred the text around it."""

_LEAD = r"(?P<lead>\b(?:with|using|and) )?"
_VALUE = (
    r"""["']?(?:(?P<mark>\s*+[:=]|\s++(?:is|to)\b:?)\s*+|\s++)"""
    r"""(?:(?P<quoted>"[^"]{1,500}"|'[^']{1,500}'|“[^”]{1,500}”)|(?!(?:an?|the|my|for|of)\s)(?P<word>\S++))"""
)


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _leaves(member)
    elif value is not None and not isinstance(value, bool):
        yield str(value).strip()


def _spellings(text: str) -> set[str]:
    """As it was given, and as a tool's error might quote it."""
    data = text.encode(errors="replace")
    quoted = (json.dumps(text), json.dumps(text, ensure_ascii=False), repr(text))
    return {text, quote(data), quote(data, safe=""), quote_plus(data), *(form[1:-1] for form in quoted)}


@lru_cache(maxsize=4_096)
def _label(name: str) -> tuple[str, re.Pattern[str]]:
    """The name's last word, which is quick to look for, and the pattern of the name with a value."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+", name.rpartition(".")[2]) or [""]
    label = r"[\s_-]?".join(map(re.escape, words))
    return words[-1].lower(), re.compile(
        rf"{_LEAD}(?<![^\W_])(?<!page.)(?<!next.){label}\b{_VALUE}", re.IGNORECASE
    )


def labelled(text: str, names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Values that follow one of these argument names, as in `api key: abc` or `with password hunter2`.

    Where nothing marks it as a value, a plain word is taken for prose: "reset my password now".
    """
    folded = text.lower()
    for name in sorted(names):
        word, pattern = _label(name)
        for found in pattern.finditer(text) if word and word in folded else ():
            value = found["word"].rstrip(".,;") if found["word"] else found["quoted"][1:-1]
            is_marked = found["lead"] or found["mark"] or found["quoted"] or not value.rstrip("?!").isalpha()
            if is_marked and value not in ("", MASK):
                yield name, value


class Scrubber:
    def __init__(self, secrets: Iterable[Any]) -> None:
        self.texts = {text for secret in secrets for text in _leaves(secret) if text and text != MASK}
        self._forms = sorted(
            {form for text in self.texts for form in _spellings(text)}, key=len, reverse=True
        )

    def text(self, text: str) -> str:
        folded = text.casefold()
        present = [form for form in self._forms if form.casefold() in folded]
        if not present:
            return text
        patterns = (
            re.escape(f) if len(f) >= SHORT else rf"(?<![^\W_]){re.escape(f)}(?![^\W_])" for f in present
        )
        return re.sub("|".join([re.escape(MASK), *patterns]), MASK, text, flags=re.IGNORECASE)

    def value(self, value: T) -> T:
        """A copy of text, JSON or a message without the secrets. A message's `code` is ours, and stays."""
        return self._value(value) if self.texts else value

    def _value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {MASK if key in self.texts else key: self._value(member) for key, member in value.items()}
        if isinstance(value, list | tuple):
            return [self._value(member) for member in value]
        if isinstance(value, msgspec.Struct):
            names = [name for name in value.__struct_fields__ if name not in ("code", "status")]
            return msgspec.structs.replace(
                value, **{name: self._value(getattr(value, name)) for name in names}
            )
        if isinstance(value, int | float | Decimal) and str(value) in self.texts:
            return MASK
        return value
