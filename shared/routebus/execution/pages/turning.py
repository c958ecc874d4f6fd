"""From one page to the position of the next. No I/O.

A link is never fetched. It becomes arguments of the same route, so that policy sees every page.
"""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urljoin, urlsplit

import msgspec

from routebus.catalog.paging import Paging, Slot, plain_name, whole_number
from routebus.catalog.reach import origin
from routebus.catalog.records import OWN_IDS, Path, declared_paths, list_in, reach, records_at, with_value
from routebus.catalog.routes import Route
from routebus.execution.pages.signs import NEXT, Signs, read_signs
from routebus.transports.call import Onward
from routebus.transports.outcome import Outcome
from routebus.transports.secrecy import REDACTED
from routebus_contracts.base import Json, Message

MAX_PAGE_SIZE = 1_000


class Position(Message, kw_only=True, omit_defaults=True):
    """How to ask for one page. `before` counts the records ahead of it, if that is known.

    `led`: the tool named this page. `guess`: nothing says that it exists. `may_repeat`: it may be the page
    just read, under another number. `replaces`: it is that page again, only longer.
    """

    arguments: Json
    path: str = ""
    query: list[tuple[str, str]] = []
    before: int | None = 0
    led: bool = False
    guess: bool = False
    may_repeat: bool = False
    replaces: bool = False

    @property
    def onward(self) -> Onward | None:
        return Onward(self.path, tuple(self.query)) if self.path or self.query else None


@dataclass
class Turn:
    """One page. `more` is false only at a known end; with no `next`, `why` says what is in the way.

    `check` is a page that should be empty, for a total that may only be this page's length.
    """

    path: Path
    records: list[Any]
    paged: bool = True
    more: bool = False
    next: Position | None = None
    why: str = ""
    total: int | None = None
    check: Position | None = None
    stale: list[Path] = field(default_factory=list)


def start(paging: Paging, arguments: Json) -> Position:
    before = whole_number(paging.offset.given(arguments) or 0) if paging.offset else 0
    page = whole_number(paging.page.given(arguments)) if paging.page else None
    moved = any(slot and slot.given(arguments) for slot in (*paging.tokens, paging.after))
    if moved or page not in (None, 0, paging.first_page if paging.first_page is not None else 1):
        before = None
    return Position(arguments=arguments, before=before)


def turn(route: Route, paging: Paging, at: Position, outcome: Outcome, known: Path = ()) -> Turn | None:
    """`None` if the response is no list. `known` is where an earlier page had its records."""
    items = paging.settings.items
    if known and any(isinstance(value, list) for value in reach(outcome.data, ".".join(known))):
        return _Turner(route, paging, at, outcome, known, records_at(outcome.data, known)).turn()
    path = tuple(items.split(".")) if items else list_in(route, outcome.data, paged=paging.paged)
    is_record = isinstance(outcome.data, dict) and any(key in outcome.data for key in OWN_IDS)
    if path is None and not (paging.off or is_record):  # what leads on is an envelope, whatever else it holds
        path = list_in(route, outcome.data, paged=True)
        if path is not None and not _leads_on(read_signs(outcome, path, paging)):
            path = None
    if path is None:
        return None
    records = records_at(outcome.data, path)
    if paging.off:
        return Turn(path, records, paged=False)
    return _Turner(route, paging, at, outcome, path, records).turn()


def _leads_on(signs: Signs) -> bool:
    return bool(signs.link or signs.more)


class _Turner:
    def __init__(
        self, route: Route, paging: Paging, at: Position, outcome: Outcome, path: Path, records: list[Any]
    ) -> None:
        self.route, self.paging, self.at, self.url, self.records = route, paging, at, outcome.url, records
        self.signs = signs = read_signs(outcome, path, paging)
        self.asked = whole_number(paging.size.given(at.arguments)) if paging.size else None
        self.seen = None if at.before is None else at.before + len(records)
        total = signs.total
        if total is None and signs.count is not None and signs.count > len(records):
            total = signs.count
        if total is not None and total < len(records) + ((at.before or 0) if records else 0):
            total = None
        self.page = Turn(path, records, total=total, stale=signs.stale)

    def turn(self) -> Turn:
        page, signs = self.page, self.signs
        short = page.total is not None and self.seen is not None and self.seen < page.total
        reached = page.total is not None and self.seen == page.total
        tokens = self._tokens()
        if signs.more is False:
            return self._end(short)
        if signs.link or tokens:
            if not (self.records or signs.more or short) and self._led_to(tokens) == self._here():
                return self._end(short)  # some tools go on giving the last cursor
            page.total = None if reached and self.at.before == 0 else page.total
            return self._on(self._led_to(tokens))
        if signs.more is None:
            if signs.ended or self.at.led or not self.records or self._last_by_number():
                return self._end(short)
            if reached:
                page.check = self._counted(guess=True) if self.at.before == 0 and self._round(5) else None
                return page
            if not short and self._would_have_led():
                return page
            if not short and not self._counted(guess=True):
                return self._without_position()
        page.total = None if reached else page.total
        sure = bool(signs.more or short or signs.pages)
        return self._on((self._counted(guess=not sure) if self.records else None) or self._longer())

    def _here(self) -> Position:
        return self.at.model_copy(update={"before": self.seen})

    def _on(self, position: Position | str | None) -> Turn:
        self.page.more = True
        if isinstance(position, Position):
            self.page.next = position
        else:
            self.page.why = position or "the tool has more, and no way to ask for it was found"
        return self.page

    def _end(self, short: bool) -> Turn:
        if short:
            return self._on(f"the tool counts {self.page.total:,} records and gives only {self.seen:,}")
        return self.page

    def _round(self, unit: int) -> bool:
        """Whether this page's length looks like one that a limit made."""
        size, count = self.paging.size, len(self.records)
        limits = (self.asked, size.default, size.maximum) if size else ()
        return count in limits or (count >= 10 and count % unit == 0)

    def _would_have_led(self) -> bool:
        """Whether the document promises a link or token while there is more."""
        if self.paging.settings.moves:
            return False
        headers = self.route.endpoint.metadata.get("response_headers", ())
        names = [path.rpartition(".")[2] for path in self._outside_records()]
        names += [header.removeprefix("x-") for header in headers]
        return "link" in headers or any(NEXT.fullmatch(plain_name(name)) for name in names)

    def _outside_records(self) -> list[str]:
        inside = "".join(f"{step}." for step in self.page.path)
        return [path for path in declared_paths(self.route).values() if not path.startswith(inside)]

    def _without_position(self) -> Turn:
        """A list that says nothing, from a route with a size or a cursor at most."""
        if not self.paging.paged:
            self.page.paged = False
            return self.page
        if self.paging.tokens:
            return (
                self._on("the list may have been cut, and names no next page")
                if self._round(10)
                else self.page
            )
        room = self.asked or (self.paging.size and self.paging.size.default) or 0
        if len(self.records) < room and not self._round(50 if self.at.replaces else 10):
            return self.page
        return self._on(self._longer() or "the list may have been cut, and the route has no next page")

    def _longer(self) -> Position | None:
        size = self.paging.size
        if not size or self.paging.movable or self.at.replaces:
            return None
        longest = min(size.maximum or MAX_PAGE_SIZE, MAX_PAGE_SIZE)
        if longest <= len(self.records):
            return None
        arguments = with_value(self.at.arguments, size.path, size.spelled(longest))
        return Position(arguments=arguments, guess=True, replaces=True)

    def _number(self) -> int | None:
        given = whole_number(self.paging.page.given(self.at.arguments)) if self.paging.page else None
        known = (given, self.signs.page, self.paging.first_page)
        number = next((number for number in known if number is not None), None)
        return number if number is None else max(number, self.paging.first_page or 0)

    def _last_by_number(self) -> bool:
        pages, number = self.signs.pages, self._number()
        if pages is None:
            return False
        return (
            pages <= 1 if number is None else number >= pages - (self.paging.first_page == 0 or number == 0)
        )

    def _moved(self, slot: Slot, value: Any, **facts: bool) -> Position:
        arguments, size = with_value(self.at.arguments, slot.path, slot.spelled(value)), self.paging.size
        capped = size and self.at.before == 0 and (size.minimum or 1) <= len(self.records) < (self.asked or 0)
        if size and capped and slot is self.paging.page:
            # A tool that caps its pages may still count them in the size that was asked for.
            arguments = with_value(arguments, size.path, size.spelled(len(self.records)))
        return Position(arguments=arguments, before=self.seen, **facts)  # type: ignore[arg-type]

    def _counted(self, *, guess: bool) -> Position | None:
        """The next page by offset, number or last id."""
        paging, arguments = self.paging, self.at.arguments
        by_page = paging.page and (not paging.offset or paging.page.given(arguments) is not None)
        if paging.page and by_page:
            number = self._number()
            return self._moved(paging.page, (number or 0) + 1, guess=guess, may_repeat=not number)
        if paging.offset:
            offset = whole_number(paging.offset.given(arguments))
            offset = int(paging.offset.minimum == 1) if offset is None else offset
            return self._moved(paging.offset, offset + len(self.records), guess=guess)
        after, last = paging.after, self.records[-1]
        # Unless the tool says that there is more, `after` may as well be a time or an opaque cursor.
        if after and (
            not guess or after not in paging.tokens or re.search(r"\bids?\b", after.description, re.I)
        ):
            ids = [last.get(key) for key in OWN_IDS] if isinstance(last, dict) else []
            if found := [value for value in (self.signs.last_id, *ids) if value is not None]:
                return self._moved(after, found[0], guess=guess)
        return None

    def _tokens(self) -> dict[str, Any]:
        """Without those that only echo the request, or that no parameter takes."""
        sent = [slot.given(self.at.arguments) for slot in self.paging.tokens]
        return {
            name: value
            for name, value in self.signs.tokens.items()
            if NEXT.fullmatch(name) or (sent and value not in sent and not self.signs.ended)
        }

    def _led_to(self, tokens: dict[str, Any]) -> Position | str | None:
        if self.signs.link:
            return self._linked(self.signs.link)
        paging = self.paging
        for name, value in sorted(tokens.items(), key=lambda pair: not NEXT.fullmatch(pair[0])):
            slots = [slot for slot in (*paging.tokens, paging.after, paging.page, paging.offset) if slot]
            named = [slot for slot in slots if slot.name.removeprefix("next") == name.removeprefix("next")]
            fitting = [slot for slot in slots if not slot.numeric or whole_number(value) is not None]
            if found := named or fitting:
                return self._moved(found[0], value, led=True)
        return None

    def _linked(self, link: str) -> Position | str:
        try:
            target, here = urlsplit(url := urljoin(self.url, link)), urlsplit(self.url)
        except ValueError:
            return "the link to the next page is not a URL"
        if self.url and origin(url) != origin(self.url):
            return "the next page is on another origin, and links there are not followed"
        own = here.path.rstrip("/")
        path = target.path.removeprefix(own).rstrip("/") if target.path.startswith(f"{own}/") else ""
        if not self.url or {".", ".."} & set(re.split(r"[/\\]", unquote(path))):
            path = ""
        arguments, query = dict(self.at.arguments), []
        declared = {
            p.wire_name or name: name for name, p in self.route.parameters.items() if p.location != "body"
        }
        pairs = [pair for pair in parse_qsl(target.query, keep_blank_values=True) if REDACTED not in pair[1]]
        for key, text in pairs:
            name = declared.get(key)
            if name and self.route.parameters[name].location in ("query", "argument"):
                if fitting := [value for value in _readings(text) if self.route.accepts(name, value)]:
                    arguments[name] = fitting[0]
                    continue
            elif (holder := declared.get(key.partition("[")[0])) and isinstance(arguments.get(holder), dict):
                member = key.partition("[")[2].rstrip("]")
                if member in arguments[holder]:
                    arguments[holder] = {k: v for k, v in arguments[holder].items() if k != member}
            query.append((key, text))
        if not self.url:  # only HTTP can carry what is no argument
            query = []
        return Position(arguments=arguments, path=path, query=query, before=self.seen, led=True)


def _readings(text: str) -> list[Any]:
    try:
        value = msgspec.json.decode(text, type=int | float | bool)
    except msgspec.DecodeError:
        return [text]
    return [text, value]
