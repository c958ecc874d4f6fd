"""The parameters by which a route's list is paged. Few documents declare them, so names and types decide."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from routebus.catalog.records import Path
from routebus.catalog.routes import Route
from routebus.catalog.shapes import Shape, first
from routebus.config.planning import PagingSettings

_SIZE = re.compile(
    r"(page|paging|pagination)?(limit|(items|results|hits|records)?perpage|pagesize|pagelen(gth)?"
    r"|max(results|items|records|keys|count|pagesize|entries)|numresults)|pag(e|ing|ination)(size|count)"
)
_SIZE_BESIDE_A_POSITION = {"size", "count", "top", "first", "max", "rows", "take", "num", "length"}
_PAGE = re.compile(r"(paging|pagination|current)?page(number|num|no|index|nr)?")
_OFFSET = re.compile(r"(page|paging|pagination)?(offset|skip|skipcount|start(at|index|position|row))")
_OFFSET_BESIDE_A_SIZE = {"start", "from"}
_TOKEN = re.compile(
    r".*(cursor|continuation(token)?|(page|next|paging|pagination|skip|start)token)|(page|next)?marker|next(page)?"
    r"|continue|bookmark|scrollid|pageinfo|pagekey|(exclusive)?startkey|(page|paging|pagination)?(page|offset)"
)
_AFTER_AN_ID = re.compile(r"(page)?(start(ing)?after(id)?|(after|since|last)id|idafter)")
_BACKWARDS = re.compile("prev|before")
_FROM_ZERO = re.compile(
    r"\b(0|zero)[- ](based|indexed)|(start|begin|count)\w* (at|from|with) (0|zero)\b", re.I
)
_FROM_ONE = re.compile(r"\b(1|one)[- ](based|indexed)|(start|begin|count)\w* (at|from|with) (1|one)\b", re.I)


def plain_name(name: str) -> str:
    """`page[size]`, `pageSize` and `page_size` are one name."""
    return "".join(filter(str.isalnum, name.lower()))


@dataclass(frozen=True)
class Slot:
    """An argument, or a member of one."""

    path: Path
    name: str
    types: tuple[str, ...] = ()
    description: str = ""
    default: int | None = None
    minimum: int | None = None
    maximum: int | None = None

    @property
    def numeric(self) -> bool:
        return "integer" in self.types or "number" in self.types

    def given(self, arguments: Any) -> Any:
        for step in self.path:
            arguments = arguments.get(step) if isinstance(arguments, dict) else None
        return arguments

    def spelled(self, value: Any) -> Any:
        """`value` in this slot's type."""
        if self.numeric:
            return value if (number := whole_number(value)) is None else number
        return str(value) if "string" in self.types and isinstance(value, int) else value


@dataclass
class Paging:
    """`after` takes the last record's id. `first_page` is `None` where nothing says whether it is 0 or 1."""

    size: Slot | None = None
    page: Slot | None = None
    offset: Slot | None = None
    after: Slot | None = None
    tokens: list[Slot] = field(default_factory=list)
    first_page: int | None = None
    settings: PagingSettings = field(default_factory=PagingSettings)
    off: bool = False

    @property
    def movable(self) -> bool:
        return bool(self.page or self.offset or self.after or self.tokens)

    @property
    def paged(self) -> bool:
        return self.movable or self.size is not None


_detected: WeakKeyDictionary[Route, Paging] = WeakKeyDictionary()


def whole_number(value: Any) -> int | None:
    if isinstance(value, str) and value.isascii() and value.isdecimal() and len(value) < 19:
        return int(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if type(value) is int else None


def paging_of(route: Route, settings: PagingSettings | bool | None = None) -> Paging:
    """`settings` is the route's own `paging`. Naming any way to move on replaces all that were detected."""
    if settings is False:
        return Paging(off=True)
    if (found := _detected.get(route)) is None:
        found = _detected[route] = _detect(list(_slots(route)))
    if not isinstance(settings, PagingSettings):
        return found
    slots = {".".join(slot.path): slot for slot in _slots(route)}
    page, offset, after, cursor, size = (
        slots.get(name) or Slot(tuple(name.split(".")), plain_name(name)) if name else None
        for name in (settings.page, settings.offset, settings.after, settings.cursor, settings.size)
    )
    tokens = [cursor] if cursor else []
    if not settings.moves:
        page, offset, after, tokens = found.page, found.offset, found.after, found.tokens
    start = _first_page(page) if settings.first_page is None else settings.first_page
    return Paging(size or found.size, page, offset, after, tokens, start, settings)


def _slots(route: Route) -> Iterator[Slot]:
    def slot(path: Path, name: str, schemas: list[Any], description: str) -> Iterator[Slot]:
        shape, whole = Shape(schemas, route.shared, True), {"allOf": schemas}
        if first("format", whole, route.shared) not in ("date", "date-time"):
            facts = (
                whole_number(first(key, whole, route.shared)) for key in ("default", "minimum", "maximum")
            )
            yield Slot(path, plain_name(name), tuple(shape.types), description or shape.description, *facts)
        holder = re.search("pag|option|param|query|request|body|input", path[-1], re.IGNORECASE)
        for key, own in shape.properties.items() if holder and len(path) < 3 else ():
            yield from slot((*path, key), f"page{key}" if path[-1] == "page" else key, own, "")

    for name, parameter in route.parameters.items():
        if parameter.location not in ("path", "cookie") and not parameter.sensitive:
            yield from slot(
                (name,), parameter.wire_name or name, [parameter.json_schema], parameter.description
            )


def _detect(slots: list[Slot]) -> Paging:
    # Some documents call every query parameter a string. In the others, a string is no number.
    untyped = not any(slot.numeric for slot in slots)

    def counting(slot: Slot) -> bool:
        if slot.numeric or not set(slot.types) <= {"string"}:
            return slot.numeric
        if re.search("cursor|token|opaque|previous (response|request)", slot.description, re.IGNORECASE):
            return False
        return untyped or not slot.types or slot.default is not None or "number" in slot.description.lower()

    numbers = [slot for slot in slots if counting(slot)]
    found = Paging(
        size=next((slot for slot in numbers if _SIZE.fullmatch(slot.name)), None),
        page=next((slot for slot in numbers if _PAGE.fullmatch(slot.name)), None),
        offset=next((slot for slot in numbers if _OFFSET.fullmatch(slot.name)), None),
    )
    for slot in slots:
        if (
            (slot.numeric and slot in (found.page, found.offset))
            or _BACKWARDS.search(slot.name)
            or "boolean" in slot.types
        ):
            continue
        if _AFTER_AN_ID.fullmatch(slot.name):
            found.after = found.after or slot
        elif slot.name in ("after", "pageafter"):
            found.after = found.after or slot
            found.tokens.append(slot)
        elif _TOKEN.fullmatch(slot.name) or (slot.name == "token" and _is_for_paging(slot)):
            found.tokens.append(slot)
    named = {slot.name: slot for slot in numbers}
    if not found.movable and "first" in named and (size := found.size or named.get("max")):
        found.offset, found.size = named["first"], size
    weak = next((slot for slot in numbers if slot.name in _SIZE_BESIDE_A_POSITION), None)
    if (found.size or weak) and not found.movable:
        found.offset = next((s for s in numbers if s.numeric and s.name in _OFFSET_BESIDE_A_SIZE), None)
    if found.movable:
        found.size = found.size or weak
    found.first_page = _first_page(found.page)
    return found


def _is_for_paging(token: Slot) -> bool:
    """A bare `token` is more often a credential."""
    return token.path[-1][0] in "_$" or bool(re.search("pag(e|ing|ination)|continu", token.description, re.I))


def _first_page(page: Slot | None) -> int | None:
    if page is None:
        return None
    if page.default == 1 or page.minimum == 1 or _FROM_ONE.search(page.description):
        return 1
    # A default or minimum of 0 often only means "not given".
    return 0 if _FROM_ZERO.search(page.description) else None
