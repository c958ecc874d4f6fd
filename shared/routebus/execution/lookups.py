"""Look-ups and conditions: the reads that complete a call, or decide whether it is sent.

A value is stored as soon as it is found, so every later try at the call has the same arguments.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from routebus.base.errors import AuditUnavailableError
from routebus.catalog.records import declared_paths, has, members, reach, spellings, with_value
from routebus.catalog.routes import Route
from routebus.execution.checks import Refusal
from routebus.execution.ledger import Ledger, LedgerRecord
from routebus.execution.pages.turning import Position, start
from routebus.execution.pages.walk import Walk
from routebus.execution.placing import converted, placed
from routebus.execution.reads import Purpose, Reader
from routebus.execution.selecting import NAMING, Records, UnknownFieldError
from routebus.journal.lookups import is_hidden, redact_lookup
from routebus.journal.sensitive import MASK
from routebus.text.selections import describe_source, describe_steps, describe_tests
from routebus.transports.outcome import Outcome
from routebus_contracts.base import Json, digest
from routebus_contracts.events import LookedUp
from routebus_contracts.executions import CONDITION_NOT_MET, CallRequest, CallResult, Meaning, Problem
from routebus_contracts.selections import MAX_LOOKUPS, Lookup, Where

MATCHES_SHOWN = 10
_CHANGING = ("keep", "drop", "append", "prepend", "rest")
_LONGEST_SHOWN = 200


class Found(LedgerRecord, kw_only=True):
    """`name` is what the record that gave the value is called, for an approver to read."""

    value: Any = None
    name: str = ""


def lookups_in(call: CallRequest) -> Iterator[Lookup]:
    """All of them, with the condition and those inside tests."""
    stack = [
        *call.lookups,
        call.condition,
        *(test.lookup for test in (call.select.where if call.select else ())),
    ]
    while stack:
        if lookup := stack.pop():
            yield lookup
            stack += [test.lookup for test in lookup.where]


def fields_taken_from(calls: Sequence[CallRequest], index: int) -> list[str]:
    """What later calls read from this one's result, which projection must therefore keep."""
    taking = [found for call in calls[index + 1 :] for found in lookups_in(call) if found.from_call == index]
    return [name for lookup in taking for name in _names(lookup)]


def _names(lookup: Lookup) -> list[str]:
    tested = [name for test in lookup.where for name in (test.field, *test.or_fields)]
    return [name for name in (lookup.field, *tested, *(f.removeprefix("-") for f in lookup.order)) if name]


class _Later(Exception):
    """The value comes from a call that has not run yet."""


class Resolver:
    """Completes one call. `earlier` holds the results of the plan's calls so far.

    Ahead of the call's turn, `complete` says whether everything could be found already.
    """

    def __init__(self, reader: Reader, ledger: Ledger, route: Route, earlier: Sequence[CallResult]) -> None:
        self._reader, self._ledger, self._route, self._earlier = reader, ledger, route, earlier
        self._attempt = attempt = reader.attempt
        self._call = attempt.job.calls[attempt.index]
        self._ahead = len(earlier) < attempt.index
        self.complete = True
        self._found: dict[str, Found] = {}

    async def call(self) -> CallRequest:
        """The call with every value in place."""
        call, arguments = self._call, self._call.arguments
        if sum(1 for _ in lookups_in(call)) > MAX_LOOKUPS:
            raise Refusal("not_sent", "too_large", f"a call may have {MAX_LOOKUPS} look-ups")
        for number, lookup in enumerate(call.lookups):
            try:
                # An earlier call of the plan may yet change what this one is about to rewrite.
                trial = self._ahead and lookup.use in _CHANGING
                value = await self._value(lookup, arguments, str(number), trial=trial)
                arguments = placed(self._route, arguments, lookup, value)
            except _Later:
                self.complete = False
        select = call.select
        if select and self.complete:
            try:
                select = select.model_copy(update={"where": await self._tests(select.where, arguments, "s")})
            except _Later:
                self.complete = False
        return call.model_copy(update={"arguments": arguments, "select": select})

    def meanings(self) -> list[Meaning]:
        """What each value that `call` looked up stands for, and the condition, with nothing sensitive."""
        told = []
        for number, lookup in enumerate(self._call.lookups):
            found, shown = self._found.get(str(number), Found()), self._redacted(lookup)
            hidden = is_hidden(lookup, self._route, self._reader.snapshot, self._reader.authority.routes)
            meaning = Meaning(argument=".".join(lookup.argument), meaning=describe_source(shown))
            if lookup.use in _CHANGING:
                meaning.meaning = next(describe_steps([shown], None, None, False))[1]
            elif not hidden and shown == lookup:
                meaning.value = found.value
                meaning.meaning = f"“{found.name}”, {meaning.meaning}" if found.name else meaning.meaning
            told.append(meaning)
        condition = self._call.condition and self._redacted(self._call.condition)
        steps = describe_steps([], condition, None, False)
        return told + [Meaning(argument=label, meaning=text) for label, text in steps]

    async def check_condition(self, arguments: Json, *, final: bool) -> None:
        """Refuses the call unless its condition holds. Only a `final` verdict is kept.

        Calls of one plan with the same condition share it, since the first may change what was tested.
        """
        if not (condition := self._call.condition):
            return
        try:
            subject = [condition.model_dump(), self._read_arguments(condition, arguments)]
            key = f"{self._attempt.job.id}-if{digest(subject)[:16]}"
            if not (verdict := await self._ledger.get("found", key, Found)):
                tests = await self._tests(condition.where, arguments, "c")
                records = await self._records(condition, arguments, "condition")
                verdict = Found(value=self._holds(condition, tests, records))
                if not self._ahead:
                    await self._audit(condition, verdict.value, condition=True)
                    if final or not verdict.value:
                        verdict = await self._ledger.create("found", key, verdict)
        except _Later:
            return
        if not (verdict.value or self._ahead):
            message = f"nothing was sent, because it is not so that {self._described(condition)}"
            raise Refusal("not_sent", CONDITION_NOT_MET, message)

    def _holds(self, condition: Lookup, tests: list[Where], records: Records) -> bool:
        try:
            if condition.order:
                first = records.leading(records.items, condition.order)
                if len(first) > 1:
                    raise self._not_one(condition, records, first)
                records = Records(records.route, records.base, first)
            return bool(records.passing(tests))
        except UnknownFieldError as error:
            raise Refusal("not_sent", "unknown_field", f"the condition cannot be checked: {error}") from None

    async def _tests(self, tests: list[Where], arguments: Json, key: str) -> list[Where]:
        return [
            test.model_copy(
                update={"value": await self._value(test.lookup, arguments, f"{key}w{n}"), "lookup": None}
            )
            if test.lookup
            else test
            for n, test in enumerate(tests)
        ]

    async def _value(self, lookup: Lookup, arguments: Json, key: str, *, trial: bool = False) -> Any:
        id = f"{self._attempt.id}-{key}"
        if found := await self._ledger.get("found", id, Found):
            self._found[key] = found
            return found.value
        tests = await self._tests(lookup.where, arguments, key)
        records = await self._records(lookup, arguments, "lookup")
        try:
            mine = self._pick(lookup, tests, records)
        except UnknownFieldError as error:
            raise Refusal("not_sent", "unknown_field", f"the look-up failed: {error}") from None
        if trial:
            return mine.value
        await self._audit(lookup, mine.value)
        self._found[key] = await self._ledger.create("found", id, mine)
        return self._found[key].value

    def _pick(self, lookup: Lookup, tests: list[Where], records: Records) -> Found:
        listing = lookup.use in ("keep", "drop")
        if listing and records.listed and not (tests or lookup.order):  # the read is the list itself
            return Found(value=members(records.items, records.paths(lookup.field)[0]))
        matches = records.passing(tests)
        matches = records.leading(matches, lookup.order) if lookup.order else matches
        if len(matches) != 1:
            raise self._not_one(lookup, records, matches)
        if lookup.use == "rest":
            return Found(value=matches[0])
        path = records.paths(lookup.field)[0]
        if listing:
            return Found(value=members(matches[0], path))
        values = [value for value in reach(matches[0], path) if value is not None]
        if not values and lookup.use not in _CHANGING:
            message = f"the record of {records.route.id} that was looked up has no {lookup.field}"
            raise Refusal("not_sent", "not_found", message)
        # "The milestone of issue 3" is not called what the issue is.
        brief = _brief(records, matches[0], []) if "." not in path and isinstance(matches[0], dict) else {}
        name = next((text for text in brief.values() if isinstance(text, str)), "")
        return Found(value=values[0] if len(values) == 1 else values or None, name=name)

    def _not_one(self, lookup: Lookup, records: Records, matches: list[Any]) -> Refusal:
        which = f" where {self._described(lookup)}" if lookup.where else ""
        if matches:
            tie = f" that are first by {', '.join(lookup.order)}" if lookup.order else ""
            message = f"{records.route.id} has {len(matches):,} records{which}{tie}, and one was expected"
        else:
            message = f"{records.route.id} has no record{which}"
        refusal = Refusal("not_sent", "ambiguous" if matches else "not_found", message)
        shown = [_brief(records, match, _names(lookup)) for match in matches[:MATCHES_SHOWN]]
        refusal.problem.body = {"argument": ".".join(lookup.argument), "matches": shown}
        return refusal

    def _described(self, lookup: Lookup) -> str:
        """For a message, which the audit log gets too."""
        return describe_tests(self._redacted(lookup).where)

    def _redacted(self, lookup: Lookup) -> Lookup:
        return redact_lookup(lookup, self._route, self._reader.snapshot, self._reader.authority.routes)[0]

    async def _audit(self, lookup: Lookup, value: Any, *, condition: bool = False) -> None:
        if not condition:  # what becomes no argument is response data, and stays out of the log
            is_argument = (
                lookup.argument and lookup.use not in _CHANGING and not isinstance(value, dict | list)
            )
            hidden = is_hidden(lookup, self._route, self._reader.snapshot, self._reader.authority.routes)
            value = None if not is_argument else MASK if hidden else value
        await self._attempt.record(
            LookedUp(**self._attempt.context, lookup=self._redacted(lookup), value=value, condition=condition)
        )

    def _read_arguments(self, lookup: Lookup, arguments: Json) -> Json:
        inherited = dict(lookup.arguments)
        for name, source in lookup.inherits.items():
            if not (values := list(reach(arguments, source))):
                if not self.complete:
                    raise _Later
                raise Refusal("not_sent", "invalid_arguments", f"a look-up needs the argument {source[:100]}")
            inherited = with_value(inherited, (name,), values[0])
        return inherited

    async def _records(self, lookup: Lookup, arguments: Json, purpose: Purpose) -> Records:
        if lookup.from_call is not None:
            return self._from_call(lookup, lookup.from_call)
        route = self._reader.route(lookup.route)
        given = self._read_arguments(lookup, arguments)
        given |= {name: converted(route, [name], given[name]) for name in lookup.inherits}
        paging = self._reader.paging(route)

        async def read(at: Position) -> Outcome:
            return await self._reader.read(route, at, purpose)

        outcome = await read(at := start(paging, given))
        if outcome.error:
            raise _unread(route, outcome.error, purpose)
        if not (walk := Walk.begin(route, paging, at, outcome)):
            return Records(route, (), [] if outcome.data is None else [outcome.data], listed=False)
        whole = _is_about_the_whole(route, lookup, walk)
        if not whole or any(path.partition(".")[0] == walk.path[0] for path in _top_paths(route, lookup)):
            await walk.finish(read)
            if walk.error:
                raise _unread(route, walk.error, purpose)
            if walk.more:
                raise Refusal(
                    "not_sent", "incomplete", f"{route.id} could not be read to its end: {walk.why}"
                )
        return _records_of(walk, whole)

    def _from_call(self, lookup: Lookup, index: int) -> Records:
        if not 0 <= index < self._attempt.index:
            raise Refusal("not_sent", "invalid_arguments", "from_call must be the number of an earlier call")
        if index >= len(self._earlier):
            raise _Later
        result, call = self._earlier[index], self._attempt.job.calls[index]
        if result.status != "ok":
            code = CONDITION_NOT_MET if result.served else "earlier_call_failed"
            raise Refusal("not_sent", code, f"it needs the result of {result.route}, which did not end ok")
        if result.page and result.page.more and not (call.select and call.select.limit):
            raise Refusal(
                "not_sent", "incomplete", f"it needs the whole list of {result.route}, and got a part"
            )
        route = self._reader.route(result.route)
        paging = self._reader.paging(route)
        if walk := Walk.begin(route, paging, Position(arguments={}), Outcome("ok", result.data)):
            return _records_of(walk, _is_about_the_whole(route, lookup, walk))
        return Records(route, (), [] if result.data is None else [result.data], listed=False)


def _records_of(walk: Walk, whole: bool) -> Records:
    if whole:
        return Records(walk.route, (), [walk.body(walk.records)], listed=False)
    return Records(walk.route, walk.path, walk.records)


def _top_paths(route: Route, lookup: Lookup) -> list[str]:
    return [next(spellings(route, name, ())) for name in _names(lookup)]


def _is_about_the_whole(route: Route, lookup: Lookup, walk: Walk) -> bool:
    """Whether it speaks of the object around a list, as for `{"topics": […]}`, and not of its records."""
    inside, names = "".join(f"{step}." for step in walk.path), _names(lookup)
    if not (walk.path and names) or any(has(walk.records, name) for name in names):
        return False
    if any(declared_paths(route).get(name, name).startswith(inside) for name in names):
        return False
    return all(has([walk.first.data], path) for path in _top_paths(route, lookup))


def _unread(route: Route, error: Problem, purpose: Purpose) -> Refusal:
    message = (
        f"the {'look-up' if purpose == 'lookup' else purpose} could not read {route.id}: {error.message}"
    )
    if error.code == "policy_denied":
        return Refusal("denied", error.code, message)
    own = error.code in ("rate_limited", "not_a_read", "expired", AuditUnavailableError.code)
    refusal = Refusal(
        "not_sent", error.code if own else "not_found" if error.status == 404 else "lookup_failed", message
    )
    refusal.problem.status, refusal.problem.body = error.status, error.body
    return refusal


def _brief(records: Records, record: Any, names: list[str]) -> Any:
    """Enough of a record to tell it from the others."""
    if not isinstance(record, dict):
        return record
    brief = {key: record[key] for key in ("number", *NAMING) if key in record}
    for name in names:
        values = (
            value for path in spellings(records.route, name, records.base) for value in reach(record, path)
        )
        if (value := next(values, None)) is not None:
            brief[name] = value
    return {
        key: value[:_LONGEST_SHOWN] if isinstance(value, str) else value
        for key, value in brief.items()
        if not isinstance(value, dict | list)
    }
