"""What each parameter says about the value that it wants."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Any

from routebus.arguments.kinds import kind_of
from routebus.text.grammar import FILLERS, content, with_parts
from routebus.text.units import COORDINATES, MEASURES, UNITS, Unit
from routebus.text.words import stem, stem_set, word_set
from routebus.text.words import words as split
from routebus_contracts.base import Json

MAX_DESCRIPTION_CHARS = 600

_SIDES = {
    "start": word_set(
        "from source src start starting begin origin since after min minimum lower departure pickup old base"
    ),
    "end": word_set(
        "to target dest destination end ending until before max maximum upper arrival dropoff new final"
    ),
}
_LAYOUT = re.compile(
    r"""\b(?:(?:yyyy|dd|mm)(?:[-/.]?(?:yyyy|yy|dd|mm)){1,2}(?:[T ]hh:mm(?::ss(?:\.s{1,6})?)?(?-i:Z)?)?
    |hh:mm(?::ss)?(?:\ am/pm)?)""",
    re.VERBOSE | re.IGNORECASE,
)
_EXAMPLE_LAYOUTS = (
    (
        re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]{5,12}(?:Z|[-+][0-9])|rfc ?3339", re.IGNORECASE),
        "rfc3339",
    ),
    (re.compile(r"24[- ]h"), "hh:mm"),
)
_EPOCH = re.compile(r"\b(?:unix|epoch)\b")
_FRACTION = re.compile(r"decimal|fraction|\b0(?:\.0)? ?(?:and|to|-) ?1(?:\.0)?\b(?!\.[0-9])|\b0\.[0-9]")
_STATED_UNIT = re.compile(r"\b(?:in|of|or) \(?([a-z/]{1,12})\b(?! per)")
_FROM_ZERO = re.compile(r"(?:zero|0)[- ](?:based|indexed)|(?:from|at) (?:0|zero)\b")
_ASKS_FOR_CODE = re.compile(r"\b(?:codes?|iso|bcp|(?:two|2)[- ]letter)\b")
_PRINCIPAL = word_set("title name body text message content prompt input query q keyword")
INVERTING = word_set("no not without exclude avoid skip omit disable hide ignore unset")
_EXCLUDING = word_set("exclude excluded ignore ignored without not")
_OPPOSITES = {"private": "public", "public": "private", "active": "inactive"}
_FOLDERS = stem_set("repository directory")
_PLACE_FORMAT = re.compile(r"format[^.]{0,20}?city, (?:state|country)")
_COUNTING = stem_set("count limit number top n k size quantity maximum total results")


@dataclass(slots=True, eq=False)
class Slot:
    """One place for a value: a parameter, a property at any depth of one, or an owner and repository.

    `type` and `kind` are those of an item when `many` is set. An item that is an object has the value under
    `item_key`.
    """

    name: str
    type: str
    kind: str
    required: bool
    description: str
    schema: Json
    words: frozenset[str]
    described: frozenset[str]
    parents: tuple[str, ...] = ()
    item_key: str | None = None
    location: str = "argument"
    wraps: bool = False
    deep: bool = False
    partner: str | None = None
    halved: bool = False
    sensitive: bool = False
    principal: bool = False
    excludes: bool = False
    holds_files: bool = False
    holds_json: bool = False
    inverted: bool = False
    parts: int = 1
    opposites: frozenset[str] = frozenset()
    many: bool = False
    joined: bool = False
    side: str | None = None
    layout: str = ""
    coded: bool = False
    dimension: str | None = None
    units: tuple[Unit, ...] = ()
    share: str = "percent"
    counts: bool = False
    counts_from_zero: bool = False
    options: list[Any] = field(default_factory=list)
    # Set once the siblings are known: words that no other slot has, and the position among its like.
    own_words: frozenset[str] = frozenset()
    own_described: frozenset[str] = frozenset()
    rank: int = 0
    peers: int = 1

    @property
    def explained(self) -> frozenset[str]:
        """The words of its whole description."""
        return _explained(self.description)

    @property
    def path(self) -> tuple[str, ...]:
        return (*self.parents, self.name)


_explained = lru_cache(maxsize=4_096)(stem_set)


def make_slot(name: str, schema: Json, description: str, *, required: bool, aliases: list[str]) -> Slot:
    description = description[:MAX_DESCRIPTION_CHARS]
    lower, parts = description.lower(), split(name)
    said = parts[: parts.index("per")] if "per" in parts[1:] else parts
    said = [part for part in said if part not in FILLERS] or parts
    words = tuple(map(stem, said))
    meaning = re.split(r"\(|\. |e\.g|such as|for example|default", lower, maxsplit=1)[0]
    opening = tuple(stem(word) for word in split(meaning) if word not in FILLERS)
    type_name = _type_of(schema)
    head = tuple(stem(part) for part in (parts if len(parts) == 1 else said) if not part.isdigit())
    kind = kind_of(head, opening[:3], lower, schema.get("format")) if type_name == "string" else type_name
    slot = Slot(
        name, type_name, kind, required, description, schema,
        words=with_parts(frozenset(words)) | content(" ".join(aliases)), described=frozenset(opening),
    )  # fmt: skip
    slot.side = _side(parts, split(meaning)[:3])
    slot.principal = "".join(parts) in _PRINCIPAL
    slot.excludes = parts[:1] != [] and parts[0] in _EXCLUDING and type_name != "boolean"
    slot.holds_json = type_name == "string" and "JSON" in description[:120] and "enum" not in schema
    slot.inverted = type_name == "boolean" and inverts(parts)
    slot.holds_files = kind == "path" and not _FOLDERS.isdisjoint(words)
    if len(parts) == 1 and words[0] in COORDINATES:
        slot.kind, slot.dimension = "number", COORDINATES[words[0]].dimension
        return slot
    if isinstance(listed := schema.get("enum"), list):
        slot.options = [option for option in listed if isinstance(option, str | int | float)]
    if type_name in ("integer", "number"):
        _describe_number(slot, parts, opening, lower)
    elif type_name == "boolean" and len(said) == 1:
        slot.opposites = stem_set(_OPPOSITES.get(said[0], f"un{said[0]} un{said[0].removesuffix('d')}"))
    elif type_name == "string":
        _describe_string(slot, lower)
    return slot


def inverts(parts: list[str]) -> bool:
    """Whether a flag of this name denies what the rest of the name says."""
    return not INVERTING.isdisjoint(parts) or ("out", "of") in pairwise(parts)


def _type_of(schema: Json) -> str:
    declared = schema.get("type")
    types = [name for name in (declared if isinstance(declared, list) else [declared]) if name != "null"]
    if types and isinstance(types[0], str):
        return types[0]
    if isinstance(listed := schema.get("enum"), list) and listed and type(listed[0]) is int:
        return "integer"
    return "object" if "properties" in schema else "string"


def _side(name: list[str], opening: list[str]) -> str | None:
    """Whether the parameter is where something starts or ends: a journey, a conversion, a range."""
    if name[:2] in (["check", "in"], ["check", "out"]):
        return "start" if name[1] == "in" else "end"
    inner = [word for word in name[1:-1] if word not in ("to", "from")]
    for words in (name[:1] + inner + name[-1:], [word for word in opening if word not in FILLERS]):
        sides = [side for side, marks in _SIDES.items() if not marks.isdisjoint(words)]
        if len(sides) == 1:
            return sides[0]
    return None


def _describe_number(slot: Slot, parts: list[str], opening: tuple[str, ...], lower: str) -> None:
    slot.kind = "number"
    if _EPOCH.search(lower):
        slot.kind, slot.layout = "datetime", "milliseconds" if "milli" in lower else "seconds"
        return
    named = [part for part in parts if part not in ("min", "m", "s", "h", "l", "g", "second")]
    named = named[: named.index("per")] if "per" in named else named
    stated = [word for word in [*named, *_STATED_UNIT.findall(lower)] if word in UNITS]
    slot.units = () if "per" in parts[1:] else tuple(UNITS[word] for word in stated)
    if "year" in parts and not {"per", "of"} & set(parts):
        slot.dimension, slot.units = "year", ()
    elif "age" in parts:
        slot.dimension = "age"
    elif slot.units:
        slot.dimension = slot.units[0].dimension
    elif parts[-1:] in (["id"], ["index"]) or opening[:1] in (("id",), ("index",)) or "id" in opening[:2]:
        slot.dimension = "id"
    else:
        heads = [*map(stem, reversed(parts)), *opening[:3]]
        slot.dimension = next((d for word in heads for d, words in MEASURES.items() if word in words), None)
    slot.counts = (
        slot.type == "integer"
        and not slot.dimension
        and parts != ["page"]
        and not _COUNTING.isdisjoint({*slot.words, *opening[:2]})
    )
    slot.counts_from_zero = bool(_FROM_ZERO.search(lower))
    if slot.type == "number":
        if slot.schema.get("maximum") == 1 or _FRACTION.search(lower):
            slot.share = "fraction"
        elif slot.dimension == "share" and not re.search("percent|%", f"{slot.name.lower()} {lower}"):
            slot.share = "likely fraction"


def _describe_string(slot: Slot, lower: str) -> None:
    declared = slot.schema.get("format")
    if declared == "date-time":
        slot.layout = "rfc3339"
    elif declared == "date":
        slot.layout = "yyyy-mm-dd"
    elif match := _LAYOUT.search(slot.description):
        slot.layout = match[0]
    elif slot.kind in ("date", "time", "datetime"):
        slot.layout = next((layout for mark, layout in _EXAMPLE_LAYOUTS if mark.search(slot.description)), "")
        if declared == "time" or (slot.layout == "hh:mm" and slot.kind != "time"):
            slot.layout = "hh:mm:ss" if declared == "time" else ""
    if slot.layout and slot.kind not in ("date", "time", "datetime"):
        slot.kind = "date" if "yy" in slot.layout.lower() else "time"
    if slot.kind == "time" and not slot.layout and re.search(r"\bdate|iso ?8601", lower):
        slot.kind = "datetime"
    if slot.kind == "place" and _PLACE_FORMAT.search(lower):
        slot.parts = 2
    asks = _ASKS_FOR_CODE.search(f"{' '.join(split(slot.name))} {lower}")
    slot.coded = bool(asks) or (slot.kind == "language" and bool(re.search(r"""['"(]en\b""", lower)))
