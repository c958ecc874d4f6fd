"""Where a list goes on. A cursor is only a key into the ledger, so no caller can make one lead elsewhere."""

import hashlib
import re
from dataclasses import replace
from typing import Any

from routebus.catalog.paging import Paging
from routebus.execution.checks import Refusal
from routebus.execution.ledger import Ledger, LedgerRecord
from routebus.execution.pages.turning import Position, start
from routebus_contracts.base import Json, new_id
from routebus_contracts.executions import CallRequest
from routebus_contracts.jsontext import to_json
from routebus_contracts.selections import Select

_CURSOR = re.compile("page-[0-9a-f]{24}")


class Cursor(LedgerRecord, kw_only=True):
    """Read `at`, apply `select`, and leave out the first `skip` records.

    `arguments` are the caller's own. `previous` marks the page before, which a tool may give again.
    """

    caller: str
    route: str
    arguments: Json
    at: Position
    skip: int = 0
    select: Select | None = None
    previous: str = ""


def mark(records: list[Any]) -> str:
    return hashlib.sha256(to_json(records)).hexdigest()[:32] if records else ""


async def keep(ledger: Ledger, cursor: Cursor) -> str:
    await ledger.create("cursor", id := new_id("page"), cursor)
    return id


def begin(call: CallRequest, paging: Paging, caller: str) -> Cursor:
    at, select = start(paging, call.arguments), None if call.select == Select() else call.select
    if select:  # an `after` may be a filter, and then its list is the whole
        at.before = start(replace(paging, tokens=[], after=None), call.arguments).before
    if select and at.before != 0:
        message = "a selection is made from the whole list, so leave out the page to start from"
        raise Refusal("not_sent", "invalid_arguments", message)
    return Cursor(caller=caller, route=call.route, arguments=call.arguments, at=at, select=select)


async def resume(ledger: Ledger, call: CallRequest, caller: str) -> Cursor | None:
    """The call may repeat its arguments and selection, or leave them out."""
    if not call.cursor:
        return None
    cursor = await ledger.get("cursor", call.cursor, Cursor) if _CURSOR.fullmatch(call.cursor) else None
    if not cursor or (cursor.caller, cursor.route) != (caller, call.route):
        message = f"the cursor is not the page.next of one of your recent results from {call.route}"
        raise Refusal("not_sent", "invalid_cursor", message)
    if not call.arguments.items() <= cursor.arguments.items() or call.select not in (None, cursor.select):
        message = "the cursor continues a call with other arguments or another selection; leave them out"
        raise Refusal("not_sent", "invalid_cursor", message)
    return cursor
