"""The part of a tool's list that a call asks for: one page, all of them, or a selection."""

from dataclasses import dataclass, field
from typing import Any

from routebus.execution.pages.cursors import Cursor, mark
from routebus.execution.pages.turning import Position
from routebus.execution.pages.walk import ReadPage, Walk
from routebus.execution.selecting import Records, UnknownFieldError, UnknownValueError
from routebus_contracts.executions import CallRequest, Page, Problem
from routebus_contracts.selections import Select

PAGES_COUNTED = 50
"""A plain count of a longer list is the total that its tool states."""


class ListError(Exception):
    """The tool answered, but not with what the call needs."""

    def __init__(self, code: str, message: str, cause: Problem | None = None) -> None:
        status, body = (cause.status, cause.body) if cause else (None, None)
        self.problem = Problem(code=code, message=message, status=status, body=body)


@dataclass
class Listing:
    """`here` is a cursor for this very call. `count` stands in for the records where one was asked for."""

    walk: Walk
    here: Cursor
    records: list[Any]
    more: bool
    total: int | None
    count: int | None = None
    warnings: list[str] = field(default_factory=list)
    error: Problem | None = None

    def page(self, given: int) -> tuple[Page | None, Cursor | None]:
        """What follows the first `given` records."""
        walk, here, cut = self.walk, self.here, given < len(self.records)
        if self.count is not None or not (walk.paged or self.more or cut or here.skip):
            return None, None
        page = Page(more=self.more or cut, total=self.total)
        onward: dict[str, Any] = {}
        if page.more and here.select:
            onward = {"skip": here.skip + given}
        elif cut:
            at, skip = walk.position_of(here.skip + given)
            onward = {"at": at, "skip": skip, "previous": ""}
        elif walk.next:
            skip, previous = (len(walk.records), "") if walk.next.replaces else (0, mark(walk.last.records))
            onward = {"at": walk.next, "skip": skip, "previous": previous}
        return page, here.model_copy(update=onward) if onward else None


async def listing_of(walk: Walk, call: CallRequest, here: Cursor, read: ReadPage) -> Listing:
    if here.previous and here.previous == mark(walk.records):
        walk = await _past_repeat(walk, here.at, read)
    if here.select:
        try:
            return await _selected(walk, here, here.select, read)
        except UnknownValueError as error:
            raise ListError("not_found", str(error)) from None
        except UnknownFieldError as error:
            raise ListError("unknown_field", str(error)) from None
    if call.all:
        await walk.finish(read)
    listing = Listing(walk, here, walk.records[here.skip :], walk.more, walk.total)
    if walk.error:
        listing.error = ListError("incomplete", f"the list is not whole: {walk.why}", walk.error).problem
    elif walk.more and walk.why:
        listing.warnings.append(f"the list may not be whole: {walk.why}")
    return listing


async def _past_repeat(walk: Walk, at: Position, read: ReadPage) -> Walk:
    if not (at.may_repeat and (following := walk.past_repeat(at))):
        raise ListError("incomplete", "the tool gave the same page again, so the list's end is not known")
    outcome = await read(following)
    if not (moved := Walk.begin(walk.route, walk.paging, following, outcome)) or outcome.error:
        raise ListError("incomplete", "the next page could not be read", outcome.error)
    if moved.records == walk.records:
        return await _past_repeat(moved, following, read)
    return moved


async def _selected(walk: Walk, here: Cursor, select: Select, read: ReadPage) -> Listing:
    only_count = select.count and not select.where
    if only_count and (total := walk.total) and total > PAGES_COUNTED * len(walk.records) > 0 and walk.next:
        return Listing(walk, here, [], False, total, count=min(total, select.limit or total))
    wanted, passed = select.limit and here.skip + select.limit, 0

    def enough(fresh: list[Any]) -> bool:
        nonlocal passed
        if not wanted or select.order:
            return False
        try:
            passed += len(Records(walk.route, walk.path, fresh).passing(select.where))
        except UnknownFieldError:  # a later page may have it
            return False
        return passed >= wanted

    await walk.finish(read, enough)
    if walk.more and not (wanted and passed >= wanted):
        what = "a count" if select.count else "an order" if select.order else "a selection"
        raise ListError("incomplete", f"{what} needs the whole list, but {walk.why}", walk.error)
    records = Records(walk.route, walk.path, walk.records)
    chosen = records.ordered(records.passing(select.where), select.order)
    total = len(chosen) if not walk.more else None if select.where else walk.total
    kept = chosen[here.skip : wanted]
    more = walk.more or here.skip + len(kept) < len(chosen)
    return Listing(walk, here, kept, more, total, count=len(kept) if select.count else None)
