"""What a read returns, as fields that a request can name."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from routebus.arguments.form import plain
from routebus.catalog.routes import Route
from routebus.text.lexicon import PEOPLE
from routebus.text.words import stem_set, stems, word_set, words
from routebus_contracts.base import Json

MAX_FIELDS = 400

_WRAPPERS = ("data", "items", "results", "result", "records", "value", "values", "content", "entries")
_SHAPE = stem_set("is has id ids gid uuid sid by at on of name date time count total number num flag filter")
_TIME_ENDINGS = word_set("at date time timestamp created updated modified")
_IDENTIFYING = word_set("id gid uuid sid key name title login")
_NAMING = (
    "name",
    "title",
    "key",
    "slug",
    "display_name",
    "full_name",
    "friendly_name",
    "filename",
    "tag_name",
)
_SAYS_ID = re.compile(r"\b(?:id|identifier|uuid)\b", re.IGNORECASE)
_TEXTS = word_set("title name subject summary description comment body text content message note notes")


@lru_cache(maxsize=8_192)
def core(named: frozenset[str]) -> frozenset[str]:
    """The words of a name that say what it is about: `is_paused`, `label_ids` and `created_by` have one."""
    return named - _SHAPE or named


@dataclass(frozen=True, slots=True)
class Field:
    """`kind` is text, number, flag, time, list, object or map. `words` are those of its own name alone.

    An `inner` field is a property of another. `inside` names those of an object, or of a list's items.
    """

    path: str
    words: frozenset[str]
    kind: str
    options: tuple[str, ...] = ()
    inner: bool = False
    inside: frozenset[str] = frozenset()
    holds_id: bool = False


@dataclass(slots=True)
class Records:
    """When `open`, the document says too little of the records to know that a field is not there.

    The fields of one record that comes in an envelope begin with `prefix`.
    `title` names the schema of a list's items.
    """

    lists: bool = False
    open: bool = True
    prefix: str = ""
    title: str = ""
    fields: list[Field] = field(default_factory=list)
    words: frozenset[str] = frozenset()
    outer: dict[str, Field] = field(default_factory=dict)

    def called(self, *names: str) -> Field | None:
        """The first of these that is declared, however the document joins its words."""
        for name in names if self.outer else ():
            if found := self.outer.get("".join(words(name))):
                return found
        return None

    def naming(self, noun: str = "") -> list[str]:
        """Where a record has what people call it."""
        if self.open:
            return [self.prefix + name for name in ("name", "title", "id")]
        people = ("login", "username", "email") if noun in PEOPLE else ()
        found = (self.called(name, f"{noun}_{name}") for name in (*people, *_NAMING))
        return [each.path for each in found if each and each.kind == "text"]

    def texts(self) -> list[str]:
        """Where a record says what it is about."""
        found = [f.path for f in self.fields if not f.inner and f.kind == "text" and _leaf(f) in _TEXTS]
        return found or [self.prefix + name for name in ("title", "name", "description") if self.open]


def records_of(route: Route, subject: frozenset[str]) -> Records:
    shared = route.tool.schemas
    schema, found = plain([route.endpoint.output_schema], shared), Records()
    if not schema:
        schema = {"properties": {f.name: [f.json_schema] for f in route.endpoint.output_fields}}
    inner = {key: plain(each, shared) for key, each in schema.get("properties", {}).items()}
    if (key := _envelope(inner, subject)) is not None:
        schema, found.prefix = inner[key], f"{key}."
    if _is(schema, "array"):
        item = schema.get("items")
        found.title = str(item.get("$ref", "")).rpartition("/")[2] if isinstance(item, dict) else ""
        schema, found.lists, found.prefix = plain([schema.get("items")], shared), True, ""
    found.fields = list(_fields(schema, found.prefix, shared))[:MAX_FIELDS]
    found.open = not any(_leaf(f) in _IDENTIFYING for f in found.fields if not f.inner)
    outer = [each for each in found.fields if not each.inner]
    found.outer = {"".join(words(each.path.removeprefix(found.prefix))): each for each in outer}
    found.words = frozenset(word for each in found.fields for word in each.words)
    return found


def _leaf(each: Field) -> str:
    return "".join(words(each.path)[-1:])


def _is(schema: Json, kind: str) -> bool:
    declared = schema.get("type")
    return declared == kind or (isinstance(declared, list) and kind in declared)


def _envelope(properties: Mapping[str, Json], subject: frozenset[str]) -> str | None:
    """The property that holds the answer. An object that has an id of its own is the answer itself."""
    if not _IDENTIFYING.isdisjoint(properties):
        return None
    holders = [k for k, each in properties.items() if _is(each, "array") or _is(each, "object")]
    named = [key for key in holders if key in _WRAPPERS or subject.intersection(stems(key)[-1:])]
    lists = [key for key in holders if _is(properties[key], "array")]
    return next(iter(named or (lists if len(lists) == 1 and len(properties) <= 6 else ())), None)


def _fields(schema: Json, prefix: str, shared: Mapping[str, Json]) -> Iterator[Field]:
    outer = {key: plain(each, shared) for key, each in schema.get("properties", {}).items()}
    for key, own in outer.items():
        yield _field(prefix + key, key, own, shared, inner=False)
    for key, own in outer.items():
        # Another record's fields are its own: an issue is not private because its repository is.
        if _IDENTIFYING.isdisjoint(own.get("properties", {})):
            for name, each in own.get("properties", {}).items():
                yield _field(f"{prefix}{key}.{name}", name, plain(each, shared), shared, inner=True)


def _field(path: str, name: str, schema: Json, shared: Mapping[str, Json], *, inner: bool) -> Field:
    item = plain([schema.get("items")], shared) if _is(schema, "array") else schema
    options = item.get("enum")
    listed = tuple(o for o in options if isinstance(o, str)) if isinstance(options, list) else ()
    inside = frozenset(item.get("properties", ()))
    holds_id = words(name)[-1:] in (["id"], ["ids"], ["gid"]) or item.get("format") == "uuid"
    holds_id = holds_id or bool(_SAYS_ID.search(str(schema.get("description"))[:60]))
    return Field(path, frozenset(stems(name)), _kind(words(name), schema), listed, inner, inside, holds_id)


def _kind(name: list[str], schema: Json) -> str:
    if _is(schema, "boolean"):
        return "flag"
    if _is(schema, "array"):
        return "list"
    if "properties" in schema or _is(schema, "object"):
        return "object" if "properties" in schema else "map"
    timely = not _TIME_ENDINGS.isdisjoint(name[-1:]) or name[:1] == ["date"]
    if timely or str(schema.get("format")).startswith("date"):
        return "time"
    return "number" if _is(schema, "integer") or _is(schema, "number") else "text"
