"""What a response says about the rest of its list, in its headers and around its records."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from routebus.catalog.paging import Paging, plain_name, whole_number
from routebus.catalog.records import Path, reach
from routebus.transports.outcome import Outcome

_MAX_DEPTH = 4
_LINK = re.compile(r"<([^<>]*)>([^<]*)")
_RELATION = re.compile(r"""\brel\s*=\s*(?:"([^"]*)"|([^\s;,]+))""", re.IGNORECASE)
_URL = re.compile(r"https?://|\?|/[^\s+]*\?\w|/\w[\w.-]*/[\w./-]*$|[\w./-]+\?\w+=")
NEXT = re.compile(
    r"(odata)?next(page|records|results|batch)?"
    r"(ur[il]|link|href|path|token|cursor|marker|key|id|offset|start(at|index|key)?|number|after|continuationtoken)?"
    r"|(end|after)cursor|continuation(token)?|continue|lastevaluatedkey|scrollid|bookmark"
)
_MAYBE_NEXT = re.compile(r"cursor|after|marker|(page|paging|pagination|skip)token")
_MORE = re.compile(r"(has|is)?(more|next)(pages?|results|items|data|records)?(available)?|(is)?truncated")
_LAST = re.compile(r"(is)?last(page)?")
_TOTAL = re.compile(
    r"(pagination|wp)?total(count|entries|results?|items?|elements|records?|size|hits|rows|objects|matches)?(count)?"
    r"|nbhits|numfound|odatacount|(records|results|items)total"
)
_PAGES = re.compile(r"(pagination|wp)?(totalpages|pagecount|lastpage|nbpages|numpages|pages)")
_PAGE = re.compile(r"(pagination)?(current)?page(number|index|no)?")


@dataclass
class Signs:
    """`tokens` holds values that lead on, by name. `ended`: the place for one is there, and empty.

    `count` may be that of the list, or only of this page.
    """

    link: str | None = None
    tokens: dict[str, Any] = field(default_factory=dict)
    ended: bool = False
    more: bool | None = None
    total: int | None = None
    count: int | None = None
    pages: int | None = None
    page: int | None = None
    last_id: Any = None
    stale: list[Path] = field(default_factory=list)
    """Where the body speaks of this one page, which is untrue of several joined."""

    def lead(self, name: str, value: Any) -> None:
        if value in (None, "", {}) or value is False or (type(value) is int and value <= 0):
            self.ended = True
        elif isinstance(value, str) and _URL.match(value) and not re.search("token|cursor|marker|key", name):
            self.link = self.link or value
        else:
            self.tokens.setdefault(name, value)


def read_signs(outcome: Outcome, records: Path, paging: Paging) -> Signs:
    signs = Signs()
    _read_headers(signs, outcome.headers)
    for path, value in _around(outcome.data, (), records):
        if _read(signs, path, value, records, paging):
            signs.stale.append(path)
    settings = paging.settings
    if settings.moves and not (settings.cursor and not settings.next):
        signs.link, signs.tokens, signs.ended = None, {}, False
    if settings.next:
        signs.link, signs.tokens, signs.ended = None, {}, False
        signs.lead("nexttoken" if settings.cursor else "next", _named(outcome, settings.next))
    if settings.total:
        signs.total = whole_number(_named(outcome, settings.total))
    if settings.more:
        signs.more = _named(outcome, settings.more) in (True, "true")
    return signs


def _named(outcome: Outcome, name: str) -> Any:
    return next(reach(outcome.data, name), outcome.headers.get(name.lower()))


def _read_headers(signs: Signs, headers: dict[str, str]) -> None:
    for url, attributes in _LINK.findall(headers.get("link", "")):
        found = _RELATION.search(attributes)
        relations = set((found[1] or found[2] or "").lower().split()) if found else set()
        if "next" in relations:
            signs.link = url
        signs.ended |= bool(relations & {"first", "prev", "previous"})
    if found := re.fullmatch(r"(?!bytes)(?:\w+ )?[\d*-]+/(\d+)", headers.get("content-range", "")):
        signs.total = whole_number(found[1])
    for header, value in headers.items():
        name = plain_name(re.sub("^x-(ms-)?", "", header))
        if _MORE.fullmatch(name) and value.lower() in ("true", "false"):
            signs.more = value.lower() == "true"
        elif NEXT.fullmatch(name):
            signs.lead(name, value)
        elif _TOTAL.fullmatch(name):
            signs.total = whole_number(value)
        elif _PAGES.fullmatch(name):
            signs.pages = whole_number(value)


def _around(node: Any, path: Path, records: Path) -> Iterator[tuple[Path, Any]]:
    if path == records or not isinstance(node, dict) or len(path) >= _MAX_DEPTH:
        return
    for key, value in node.items():
        if (*path, key) != records:
            yield (*path, key), value
            # Any other object is some record, whose `total` or `next` is its own.
            if (*path, key) == records[: len(path) + 1] or re.search(
                "pag|meta|link|cursor|next|info", key, re.I
            ):
                yield from _around(value, (*path, key), records)


def _read(signs: Signs, path: Path, value: Any, records: Path, paging: Paging) -> bool:
    """Take note of one value. True if it holds only for this page."""
    name, number = plain_name(path[-1]), whole_number(value)
    parent = plain_name(path[-2]) if len(path) > 1 else ""
    if isinstance(value, list):
        links = [link for link in value if isinstance(link, dict) and name.endswith(("link", "links"))]
        for link in links:
            if link.get("rel", link.get("relation")) == "next":
                signs.lead("next", link.get("href") or link.get("url") or link.get("uri"))
        return bool(links)
    if isinstance(value, bool):
        if _MORE.fullmatch(name) or _LAST.fullmatch(name):
            signs.more = value == bool(_MORE.fullmatch(name))
            return True
        signs.more = True if name == "incompleteresults" and value else signs.more
    elif isinstance(value, dict) and not name.endswith("key"):
        if name == "total" and value.get("relation", "eq") == "eq":
            signs.total = whole_number(value.get("value"))
    elif NEXT.fullmatch(name) or (parent in ("next", "nextpage") and NEXT.fullmatch(f"next{name}")):
        signs.lead(name, value)
        return True
    elif _MAYBE_NEXT.fullmatch(name) or (number is None and name in (slot.name for slot in paging.tokens)):
        if value:
            signs.tokens.setdefault(name, value)
        return True
    elif name == "lastid":
        signs.last_id = value
        return True
    elif number is not None:
        return _read_number(signs, name, number, plain_name(records[-1]))
    return False


def _read_number(signs: Signs, name: str, number: int, listed: str) -> bool:
    if _TOTAL.fullmatch(name) or name == f"total{listed}":
        signs.total = number if number >= 0 else None
    elif name in ("count", f"{listed}count"):
        signs.count = number
        return True
    elif _PAGES.fullmatch(name):
        signs.pages = number
    elif _PAGE.fullmatch(name) or name == "number":
        signs.page = number
    return False
