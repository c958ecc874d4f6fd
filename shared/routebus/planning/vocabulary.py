"""The words that name a route and its output fields, worked out once for each route."""

import re
from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakKeyDictionary

from routebus.analysis.text import terms
from routebus.catalog.evidence import semantic_key
from routebus.catalog.routes import Route
from routebus.catalog.schemas import resolve
from routebus_contracts.specs import FieldSpec

_SUMMARY = re.compile(r".{0,200}?(?=[.!?](?:\s|$)|\n|$)|.{200}")


@lru_cache(maxsize=50_000)
def _short_terms(text: str) -> tuple[str, ...]:
    return tuple(terms(text))


def terms_of(text: str) -> tuple[str, ...]:
    return _short_terms(text) if len(text) <= 64 else tuple(terms(text))


# These say what shape a value has and not what it is about: `stars_count` is named by "stars".
_SHAPES = frozenset(terms("count counter total number num amount value flag"))


@dataclass(frozen=True, slots=True)
class FieldWords:
    """`names` holds the terms of each name that the field goes by. A `measure` has a declared meaning."""

    spec: FieldSpec
    key: str
    names: tuple[frozenset[str], ...]
    measure: bool
    container: bool


@dataclass(frozen=True, slots=True)
class Vocabulary:
    """`own` is the terms of the route's name, path and tags; `summary`, of its description's first sentence."""

    own: frozenset[str]
    summary: frozenset[str]
    by_term: dict[str, list[FieldWords]]
    by_key: dict[str, list[FieldWords]]


_vocabularies: WeakKeyDictionary[Route, Vocabulary] = WeakKeyDictionary()


def vocabulary(route: Route) -> Vocabulary:
    if (known := _vocabularies.get(route)) is None:
        known = _vocabularies[route] = _build(route)
    return known


def _build(route: Route) -> Vocabulary:
    endpoint = route.endpoint
    own = [route.tool.name, endpoint.name, endpoint.path or "", *endpoint.tags, *endpoint.operation_aliases]
    summary = _SUMMARY.match(endpoint.description.lstrip())
    found = Vocabulary(
        own=frozenset(term for text in own for term in terms_of(text)),
        summary=frozenset(terms(summary.group() if summary else "")),
        by_term={},
        by_key={},
    )
    for spec in endpoint.output_fields:
        if spec.identifier:
            continue
        labels = [label for label in (spec.name, spec.semantic_id, *spec.aliases) if label]
        words = FieldWords(
            spec=spec,
            key=semantic_key(spec.semantic_id or spec.name),
            names=tuple(name for label in labels if (name := _name(label))),
            measure=bool(spec.unit or spec.semantic_id or spec.aliases),
            container=_is_container(route, spec),
        )
        for term in frozenset().union(*words.names):
            found.by_term.setdefault(term, []).append(words)
        for key in {semantic_key(label) for label in labels}:
            found.by_key.setdefault(key, []).append(words)
    return found


@lru_cache(maxsize=20_000)
def _name(label: str) -> frozenset[str]:
    every = frozenset(term for word in _PARTS.findall(label) for term in terms_of(word))
    return every - _SHAPES or every


_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")


def _is_container(route: Route, spec: FieldSpec) -> bool:
    schema = resolve(spec.json_schema, route.tool.schemas)
    kind = schema.get("type")
    kinds = kind if isinstance(kind, list) else [kind]
    return "object" in kinds or "array" in kinds or "properties" in schema or "$ref" in schema
