"""From what a tool answered to what the caller gets."""

import re
from bisect import bisect_right
from contextlib import suppress
from itertools import accumulate
from typing import Any

from routebus.base.errors import UnavailableError
from routebus.catalog.paging import Paging
from routebus.catalog.records import locate, records_at, with_value
from routebus.catalog.reshaping import moved
from routebus.catalog.responses import check_output, project, warn_of_strays
from routebus.catalog.routes import Route
from routebus.execution.ledger import Ledger
from routebus.execution.lists import ListError, Listing, listing_of
from routebus.execution.lookups import fields_taken_from
from routebus.execution.pages import cursors
from routebus.execution.pages.turning import Position
from routebus.execution.pages.walk import Walk
from routebus.execution.preparing import Prepared
from routebus.transports.outcome import Outcome
from routebus_contracts.base import Json
from routebus_contracts.executions import CallResult, Problem
from routebus_contracts.jsontext import to_json
from routebus_contracts.selections import Select

MAX_ECHOED_BYTES = 16_384
_LONGEST_ECHOED = 1_000
_CREDENTIAL = re.compile("cookie|auth|token|secret|passw|session|key|credential|signature")


class Answer:
    """Makes one call's result, reading further pages if it needs them."""

    def __init__(self, call: Prepared, ledger: Ledger, *, strict: bool, max_bytes: int | None) -> None:
        self.route, self.reader, self.checked, self.here = call.route, call.reader, call.checked, call.here
        self.ledger, self.strict, self.max_bytes = ledger, strict, max_bytes
        self.response_bytes = self.returned_bytes = 0

    async def result(self, outcome: Outcome) -> CallResult:
        result = CallResult(
            route=self.route.id, status=outcome.status, error=outcome.error, warnings=[*outcome.warnings]
        )
        self.response_bytes, result.content = outcome.size, outcome.content
        if outcome.status != "not_sent":
            result.arguments = _echoed(self.checked.arguments)
        if outcome.status != "ok":
            return result
        result.headers = _headers(self.route, outcome.headers)
        try:
            await self._fill(result, outcome)
            self.returned_bytes += len(to_json(outcome.content)) if outcome.content else 0
        except ListError as error:
            result.error = error.problem
            if self.reader.only_answers(self.route):
                result.status = "failed"
            else:  # calling it failed would invite a repeat
                result.error.message += " (the call itself took effect)"
        return result

    async def _fill(self, result: CallResult, outcome: Outcome) -> None:
        attempt, select = self.reader.attempt, self.here.select
        if select and (held := self._held(outcome.data, select)) is not None:
            result.data = {"count": len(held)}
            self.returned_bytes = len(to_json(result.data))
            return
        data, listing = outcome.data, await self._listing(outcome)
        if listing:
            data = listing.walk.body(listing.walk.records)
            result.warnings += [
                w for w in (*listing.walk.warnings, *listing.warnings) if w not in result.warnings
            ]
            if len(listing.walk.starts) > 1:
                result.headers = {}  # they speak of the first page alone
        elif select and (select.where or select.count):
            raise ListError("not_a_list", f"{self.route.id} answered with no list to filter or count")
        if self.strict and (strays := check_output(self.route, data)):
            raise ListError("invalid_response", "; ".join(strays))
        if listing and listing.count is not None:
            result.data = {"count": listing.count}
            self.returned_bytes = len(to_json(result.data))
            return
        data = listing.walk.body(listing.records) if listing else data
        fields = attempt.call.fields and [
            *attempt.call.fields,
            *fields_taken_from(attempt.job.calls, attempt.index),
        ]
        kept = project(self.route, data, fields, listing.walk.path if listing else None)
        result.warnings += warn_of_strays(self.route, data, kept)
        given = self._fit(result, moved(self.route, kept, attempt.call.fields), listing)
        if listing and given is not None:
            await self._page(result, listing, given)

    def _held(self, data: Any, select: Select) -> list[Any] | None:
        """What is counted when one record's one list is asked for, as a group's `members`."""
        fields = self.reader.attempt.call.fields
        if select != Select(count=True) or len(fields) != 1 or not isinstance(data, dict):
            return None
        path = locate(self.route, fields[0], (), [data])
        steps = path.split(".") if path else []
        holder: Any = data
        for step in steps[:-1]:
            holder = holder.get(step) if isinstance(holder, dict) else None
        is_record = isinstance(holder, dict) and not self.reader.paging(self.route).movable
        value = holder.get(steps[-1]) if is_record and steps else False
        return value or [] if value is None or isinstance(value, list) else None

    async def _listing(self, outcome: Outcome) -> Listing | None:
        async def read(at: Position) -> Outcome:
            return await self.reader.read(self.route, at, "page", self.checked)

        call, paging = self.reader.attempt.call, self.reader.paging(self.route)
        is_write = self.reader.authority.operation(self.route).read_only is False
        if is_write and not (paging.movable or call.all or self.here.select):
            paging = Paging(off=True)  # its `limit` or `total` is more likely a value than a page's
        if not (walk := Walk.begin(self.route, paging, self.here.at, outcome)):
            return None
        if not self.reader.is_repeatable(self.route):
            walk.read_no_more("only a route that is classified as a read is called again for its pages")
        try:
            return await listing_of(walk, call, self.here, read)
        finally:
            self.response_bytes = walk.size

    def _fit(self, result: CallResult, data: Any, listing: Listing | None) -> int | None:
        """Give the result its data, and say how many records that holds. A long list is cut between two."""
        size = 0 if data is None else len(to_json(data))
        records = records_at(data, listing.walk.path) if listing else []
        given, is_read = len(listing.records) if listing else 0, self.reader.only_answers(self.route)
        if self.max_bytes is not None and size > self.max_bytes:
            ends = list(accumulate(len(to_json(record)) + 1 for record in records))
            around = size - (ends[-1] if ends else 0)
            if not (listing and is_read and (given := bisect_right(ends, self.max_bytes - around))):
                message = (
                    f"the response has {size:,} bytes and a result may have {self.max_bytes:,}; "
                    "ask for fewer fields or a smaller page"
                )
                # A write that took effect stays "ok": calling it failed would invite a repeat.
                result.status = "failed" if is_read else "ok"
                result.error = Problem(code="too_large", message=message)
                return None
            data, size = with_value(data, listing.walk.path, records[:given]), around + ends[given - 1]
            result.warnings.append(f"only {given:,} of {len(records):,} records fit in one result")
        result.data, self.returned_bytes = data, size
        return given

    async def _page(self, result: CallResult, listing: Listing, given: int) -> None:
        result.page, onward = listing.page(given)
        if result.page and onward:
            with suppress(UnavailableError):  # `more` is still true without it
                result.page.next = await cursors.keep(self.ledger, onward)
        if listing.error:
            result.status, result.error = "failed", listing.error


def _headers(route: Route, headers: dict[str, str]) -> dict[str, str]:
    declared = [
        name for name in route.endpoint.metadata.get("response_headers", ()) if not _CREDENTIAL.search(name)
    ]
    return {name: headers[name] for name in ("location", "etag", *declared) if name in headers}


def _echoed(arguments: Json) -> Json | None:
    """An upload is not sent back whole."""

    def shortened(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: shortened(member) for key, member in value.items()}
        if isinstance(value, list):
            return [shortened(member) for member in value]
        long = isinstance(value, str) and len(value) > _LONGEST_ECHOED
        return f"{value[:_LONGEST_ECHOED]}… [cut from {len(value):,} characters]" if long else value

    if len(to_json(arguments)) <= MAX_ECHOED_BYTES:
        return arguments
    short: Json = shortened(arguments)
    return short if len(to_json(short)) <= MAX_ECHOED_BYTES else None
