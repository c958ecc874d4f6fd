"""The words that name a route and its output fields, worked out once for each route."""

import re
from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakKeyDictionary

from routebus.catalog.evidence import semantic_key
from routebus.catalog.routes import Route
from routebus.catalog.schemas import resolve
from routebus.text.words import terms
from routebus_contracts.specs import FieldSpec

_SUMMARY = re.compile(r".{0,200}?(?=[.!?](?:\s|$)|\n|$)|.{200}")
_MEASURED = re.compile(r"(?<=_)\d+[a-z]{0,3}(?=_|$)")  # the `2m` of `temperature_2m`
# These say what shape a value has and not what it is about: `stars_count` is named by "stars".
_SHAPES = frozenset(terms("count counter total number num amount value flag"))


@lru_cache(maxsize=8_192)
def _short_terms(text: str) -> tuple[str, ...]:
    return tuple(terms(text))


def terms_of(text: str) -> tuple[str, ...]:
    return _short_terms(text) if len(text) <= 64 else tuple(terms(text))


@dataclass(frozen=True, slots=True)
class Name:
    """`head` is the term that says what the thing is: "humidity" in `relative_humidity`."""

    terms: frozenset[str]
    head: str


@dataclass(frozen=True, slots=True)
class FieldWords:
    """A `measure` has a declared meaning: a unit, a semantic id or an alias."""

    spec: FieldSpec
    key: str
    names: tuple[Name, ...]
    measure: bool
    container: bool


@dataclass(frozen=True, slots=True)
class Vocabulary:
    """`own` has the terms of the route's name, path and tags; `summary`, of its first sentence.

    `compounds` maps names written as one word, such as `datetime`, to their fields. `everything` is the
    projection that keeps every field.
    """

    own: frozenset[str]
    summary: frozenset[str]
    lists: bool
    has_evidence: bool
    identifiers: frozenset[frozenset[str]]
    everything: dict[str, str]
    by_term: dict[str, list[FieldWords]]
    by_key: dict[str, list[FieldWords]]
    compounds: dict[str, list[str]]


_vocabularies: WeakKeyDictionary[Route, Vocabulary] = WeakKeyDictionary()


def vocabulary(route: Route) -> Vocabulary:
    if (known := _vocabularies.get(route)) is None:
        known = _vocabularies.setdefault(route, _build(route))
    return known


def _build(route: Route) -> Vocabulary:
    endpoint, fields = route.endpoint, route.endpoint.output_fields
    own = [route.tool.name, endpoint.name, endpoint.path or "", *endpoint.tags, *endpoint.operation_aliases]
    summary = _SUMMARY.match(endpoint.description.lstrip())
    found = Vocabulary(
        own=frozenset(term for text in own for term in terms_of(text)),
        summary=frozenset(terms(summary.group() if summary else "")),
        lists=2 * sum("*" in spec.path for spec in fields) > len(fields),
        has_evidence=any(spec.unit or spec.source_type or spec.license for spec in fields),
        identifiers=frozenset(frozenset(terms_of(spec.name)) for spec in fields if spec.identifier),
        everything={spec.name: "identifier" if spec.identifier else "recall_first" for spec in fields},
        by_term={},
        by_key={},
        compounds={},
    )
    for spec in fields:
        if not spec.identifier:
            _add(found, route, spec)
    return found


def _add(found: Vocabulary, route: Route, spec: FieldSpec) -> None:
    leaf = spec.name.rpartition(".")[2]
    labels = dict.fromkeys(label for label in (spec.name, leaf, spec.semantic_id, *spec.aliases) if label)
    words = FieldWords(
        spec=spec,
        key=semantic_key(spec.semantic_id or spec.name),
        names=tuple(name for label in labels if (name := _name(label))),
        measure=bool(spec.unit or spec.semantic_id or spec.aliases),
        container=_is_container(route, spec),
    )
    for term in sorted({term for name in words.names for term in name.terms}):
        found.by_term.setdefault(term, []).append(words)
    for key in {semantic_key(label) for label in labels}:
        found.by_key.setdefault(key, []).append(words)
    if leaf.isalpha() and leaf.islower():
        found.compounds.setdefault(leaf, []).append(spec.name)


@lru_cache(maxsize=20_000)
def _name(label: str) -> Name | None:
    every = terms_of(_MEASURED.sub("", label))
    telling = [term for term in every if term not in _SHAPES] or every
    return Name(frozenset(telling), telling[-1]) if telling else None


def _is_container(route: Route, spec: FieldSpec) -> bool:
    schema = resolve(spec.json_schema, route.tool.schemas)
    kind = schema.get("type")
    kinds = kind if isinstance(kind, list) else [kind]
    return "object" in kinds or "array" in kinds or "properties" in schema or "$ref" in schema
