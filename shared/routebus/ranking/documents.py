"""What is indexed of one endpoint."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from routebus.catalog.overrides import effects, settings_for
from routebus.catalog.routes import Route
from routebus.catalog.schemas import resolve
from routebus.config.planning import RouteSettings
from routebus.ranking import keys
from routebus.ranking.shapes import parameter_kinds
from routebus.ranking.weights import FIELDS
from routebus.text.actions import READS, Action, operation_action
from routebus.text.words import is_plural, terms, words
from routebus_contracts.base import Json

# Where a key stands, beyond what its weight says.
IN_NAME, IN_SUMMARY, ANSWERS = 1, 2, 4
# What kind of endpoint it is.
DEPRECATED, ADMIN, OWN, SEARCH, DESTRUCTIVE, TAUGHT, YES_OR_NO = (1 << bit for bit in range(7))

# Fixed, where BM25 takes the catalog's mean: a weight then depends on its endpoint alone.
_USUAL_LENGTH = {
    "name": 4,
    "path": 4,
    "group": 2,
    "tool": 10,
    "summary": 10,
    "description": 25,
    "parameters": 6,
    "parameter_notes": 30,
    "choices": 10,
    "outputs": 10,
    "output_notes": 15,
    "taught": 40,
}
_LENGTH_EFFECT = 0.75
MAX_TEXT_CHARS = 2_000
_MAX_NOTE_CHARS = 300
_MAX_LISTED = 200

# These say what is done, which the action covers; a request need not repeat them to name the endpoint.
_UNTELLING = frozenset(
    terms("get fetch retrieve return list all create update edit delete remove put post patch api v id")
)
_UNTELLING_IF_OWN = _UNTELLING.union(terms("current authenticated user"))
_SEARCHES = frozenset(("search", "find", "lookup"))
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")
_PLACEHOLDER = re.compile(r"\{[^{}]*\}")
_DEPRECATED = re.compile(r"DEPRECATED|[(\[]deprecated[)\]]|^\W*deprecated\b", re.MULTILINE | re.IGNORECASE)
_OWN_SUMMARY = re.compile(
    r"\b(?:authenticated|current|logged.in|signed.in) user\b|\byour own\b", re.IGNORECASE
)
_CHECKS = re.compile(r"(?i)(?:checks? )?(?:if|whether) ")
_OWN_PATH = re.compile(r"/me(?:/|$)|^/user(?:$|/(?!\{))")


@dataclass(slots=True)
class Profile:
    """`subject` is what the endpoint is about; `phrases` are the terms of each alias."""

    route: Route
    action: Action
    marks: int
    takes: int
    needs: int
    subject: tuple[str, ...]
    phrases: tuple[tuple[str, ...], ...]


@dataclass(slots=True)
class Document:
    """`counts` holds each key's weighted frequency, and `places` the flags of the keys that have any."""

    profile: Profile
    counts: dict[str, float]
    places: dict[str, int]


def aliases(route: Route, routes: Mapping[str, RouteSettings]) -> list[str]:
    local = settings_for(route, routes)
    return [text[:MAX_TEXT_CHARS] for text in (*route.endpoint.operation_aliases, *local.aliases)]


def document(route: Route, routes: Mapping[str, RouteSettings]) -> Document:
    spec, tool = route.endpoint, route.tool
    description = spec.description[:MAX_TEXT_CHARS].strip()
    summary, rest = [*_SENTENCE_END.split(description, 1), ""][:2]
    path = _PLACEHOLDER.sub("", spec.path or "")
    listed = route.parameters.values() if spec.input_schema else spec.parameters
    parameters = [(p, _plain(p.json_schema, route)) for p in list(listed)[:_MAX_LISTED]]
    outputs = spec.output_fields[:_MAX_LISTED]
    phrases = aliases(route, routes)

    counts: dict[str, float] = {}
    _add(counts, "name", [spec.name], prose=True, once=True)
    _add(counts, "path", [path])
    _add(counts, "group", [tool.key, *spec.tags[:_MAX_LISTED]])
    _add(counts, "tool", [tool.description[:_MAX_NOTE_CHARS]])
    _add(counts, "summary", [summary], prose=True)
    _add(counts, "description", [rest], prose=True)
    _add(counts, "parameters", [name for p, _ in parameters for name in (p.name, *p.aliases)])
    _add(counts, "parameter_notes", [p.description[:_MAX_NOTE_CHARS] for p, _ in parameters])
    _add(counts, "choices", [choice for _, schema in parameters for choice in _choices(schema, route)])
    _add(counts, "outputs", [name for f in outputs for name in (f.name, f.semantic_id or "", *f.aliases)])
    _add(counts, "output_notes", [f.description[:_MAX_NOTE_CHARS] for f in outputs])
    _add(counts, "taught", phrases, prose=True)

    named, opening = words(spec.name), words(summary)
    read_only, destructive = effects(route, routes)
    action = operation_action(named, opening, spec.method, read_only)
    own = bool(_OWN_SUMMARY.search(summary) or _OWN_PATH.search(spec.path or ""))
    subject = _telling(spec.name, own)
    places = dict.fromkeys(subject, IN_NAME)
    for term in _telling(summary, own) or subject:
        places[term] = places.get(term, 0) | IN_SUMMARY
    lists = spec.output_schema.get("type") == "array" or (named and is_plural(named[-1]) and spec.method)
    if action is Action.READ and lists and not (spec.path or "").endswith("}"):
        action = Action.LIST
    if action is Action.READ:
        for key in _answers(name for f in outputs if "*" not in f.path for name in (f.name, *f.aliases)):
            places[key] = places.get(key, 0) | ANSWERS

    takes = needs = 0
    for parameter, schema in parameters:
        kinds = parameter_kinds(words(parameter.name), schema.get("type"), "enum" in schema)
        takes, needs = takes | kinds, needs | kinds * parameter.required
    marks = (
        DEPRECATED * (spec.deprecated or _says_deprecated(description))
        | ADMIN * ("admin" in named or "/admin/" in f"{path}/" or "admin" in spec.tags)
        | OWN * own
        | SEARCH * (not _SEARCHES.isdisjoint(named))
        | DESTRUCTIVE * (action is Action.DELETE or (bool(destructive) and action not in READS))
        | YES_OR_NO * bool(not outputs and _CHECKS.match(summary))
        | TAUGHT * bool(phrases)
    )
    profile = Profile(route, action, marks, takes, needs, subject, tuple(map(_telling, phrases)))
    return Document(profile, counts, places)


def _add(
    counts: dict[str, float], field: str, texts: list[str], *, prose: bool = False, once: bool = False
) -> None:
    found = [
        _keys(text, prose, field in ("parameter_notes", "output_notes", "tool")) for text in texts if text
    ]
    length = sum(size for size, _ in found) / _USUAL_LENGTH[field]
    weight = FIELDS[field] / (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * length)
    known = counts.get
    for _, listed in found:
        for key in dict.fromkeys(listed) if once else listed:
            counts[key] = known(key, 0.0) + weight


@lru_cache(maxsize=1 << 12)
def _keys(text: str, prose: bool, terms_only: bool) -> tuple[int, tuple[str, ...]]:
    """How many terms `text` has, and its keys. Parameters and fields recur from endpoint to endpoint."""
    found = terms(text) or (keys.verbatim(words(text)) if prose else [])
    extra = [] if terms_only else keys.pairs(found)
    if prose:
        extra += filter(None, map(keys.prefix, found))
    return len(found), (*found, *extra)


def _telling(text: str, own: bool = False) -> tuple[str, ...]:
    found = dict.fromkeys(terms(text) or keys.verbatim(words(text)))
    skipped = _UNTELLING_IF_OWN if own else _UNTELLING
    return tuple(term for term in found if term not in skipped and not term.isdigit()) or tuple(found)


def _answers(names: Iterable[str]) -> Iterator[str]:
    """The key that a request holds when it names a whole field."""
    for name in names:
        length, found = _keys(name, False, False)
        if 0 < length <= 2:
            yield found[-1]


def _says_deprecated(description: str) -> bool:
    # In lower case and in mid-sentence, the word is usually about one parameter.
    return any(found[0] != "deprecated" or not found.start() for found in _DEPRECATED.finditer(description))


def _plain(schema: Json, route: Route) -> Json:
    """The schema behind a reference, or behind an optional's union with null."""
    schema = resolve(schema, route.shared) if "$ref" in schema else schema
    if isinstance(options := schema.get("anyOf") or schema.get("oneOf"), list):
        resolved = (resolve(option, route.shared) for option in options)
        return next((option for option in resolved if option.get("type") != "null"), schema)
    return schema


def _choices(schema: Json, route: Route) -> list[str]:
    if isinstance(items := schema.get("items"), dict):
        schema = _plain(items, route)
    values = schema.get("enum")
    listed = values[:_MAX_LISTED] if isinstance(values, list) else ()
    return [value[:_MAX_NOTE_CHARS] for value in listed if isinstance(value, str)]
