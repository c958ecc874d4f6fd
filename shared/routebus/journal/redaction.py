"""Taking sensitive arguments, and all that was derived from them, out of events before they are stored."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from routebus.catalog.routes import Route
from routebus.catalog.snapshot import Snapshot
from routebus.config.planning import RouteSettings
from routebus.journal.abridged import abridged_plan
from routebus.journal.lookups import redact_steps, with_values
from routebus.journal.secret_words import LABELS, LOOSE_LABELS
from routebus.journal.sensitive import (
    MASK,
    Found,
    Scrubber,
    labelled,
    marked,
    mask_arguments,
    mask_names,
    secret_names,
)
from routebus.reading.worded import read
from routebus_contracts.analysis import QueryIntent
from routebus_contracts.base import Json
from routebus_contracts.events import Planned
from routebus_contracts.plans import MAX_QUERY_CHARS, ToolCall
from routebus_contracts.questions import Analyzed, Compare, Decide, Decided, Exchange, Failed

T = TypeVar("T")
Routes = Mapping[str, RouteSettings]

_SHORTEST_TOKEN = 8
_marking: WeakKeyDictionary[Snapshot, dict[str, list[Route]]] = WeakKeyDictionary()
_named: WeakKeyDictionary[Snapshot, set[str]] = WeakKeyDictionary()


def redact_arguments(route: Route, arguments: Json, routes: Routes) -> tuple[Json, list[str]]:
    """The arguments with sensitive values masked, and the paths of those values."""
    masked, found = mask_arguments(route, arguments, routes)
    if not found:
        return arguments, []
    return _scrub_values(masked, Scrubber(value for _, value in found)), sorted({path for path, _ in found})


def scrub(value: T, route: Route, arguments: Json, routes: Routes) -> T:
    """An error or warning without the values of the call's sensitive arguments."""
    return scrubber(route, arguments, routes)(value)


def scrubber(route: Route, arguments: Json, routes: Routes) -> Callable[[T], T]:
    _, found = mask_arguments(route, arguments, routes)
    return Scrubber(secret for _, secret in found).value if found else lambda value: value


def redact_planned(event: Planned, snapshot: Snapshot, routes: Routes) -> Planned:
    """The event as it may be stored. `event` and its plan are left as they are."""
    if any(map(_has_vectors, event.exchanges)):
        event = replace(event, exchanges=[_without_vectors(exchange) for exchange in event.exchanges])
    secrets = _Secrets(event, snapshot, routes)
    return abridged_plan(_Redactor(event, secrets).event() if secrets.found else event)


def _scrub_values(arguments: Json, scrubber: Scrubber) -> Json:
    return {name: scrubber.value(value) for name, value in arguments.items()}


def _has_vectors(exchange: Exchange) -> bool:
    answer = exchange.answer
    return isinstance(exchange.question, Compare) or (
        isinstance(answer, Analyzed) and bool(answer.intent.vectors)
    )


def _without_vectors(exchange: Exchange) -> Exchange:
    """A vector can be turned back into text. Replay needs only to know how many there were."""
    question, answer = exchange.question, exchange.answer
    if isinstance(question, Compare):
        question = replace(question, vectors=[b""] * len(question.vectors))
    if isinstance(answer, Analyzed):
        answer = Analyzed(intent=replace(answer.intent, vectors=[b""] * len(answer.intent.vectors)))
    return replace(exchange, question=question, answer=answer)


def _routes_marking(snapshot: Snapshot) -> dict[str, list[Route]]:
    if (by_name := _marking.get(snapshot)) is None:
        by_name = {}
        for route in snapshot.routes():
            for argument in marked(route):
                by_name.setdefault(argument, []).append(route)
        _marking[snapshot] = by_name
    return by_name


def _secret_names(snapshot: Snapshot) -> set[str]:
    if (names := _named.get(snapshot)) is None:
        routes = {route for marking in _routes_marking(snapshot).values() for route in marking}
        names = _named[snapshot] = {name for route in routes for name in secret_names(route)}
    return names


class _Secrets:
    """Finds every sensitive value in one planning event."""

    def __init__(self, event: Planned, snapshot: Snapshot, routes: Routes) -> None:
        self._snapshot, self._routes = snapshot, routes
        self._calls = event.plan.calls if event.plan else []
        self.found: Found = []
        for call in self._calls:
            before = len(self.found)
            self.of_call(call)
            self.of_steps(call)
            sources = call.explanation.argument_sources if call.explanation else {}
            for path, _ in self.found[before:]:
                # The words that were read may be spelt differently from the value made of them.
                if (source := sources.get(path)) and source.origin == "request" and source.end:
                    self.found.append((path, event.request.query[source.start : source.end]))
        self.of_offered(event.request.arguments)
        for intent in _intents(event):
            self.of_offered(intent.arguments)
        # A value that no call took is still in the request's words.
        names = _secret_names(snapshot).union(LABELS, *(settings.sensitive for settings in routes.values()))
        known, query = {str(value) for _, value in self.found}, event.request.query
        loose = (pair for pair in labelled(query, LOOSE_LABELS) if len(pair[1]) >= _SHORTEST_TOKEN)
        self.found += [pair for pair in (*labelled(query, names), *loose) if pair[1] not in known]

    def of_call(self, call: ToolCall) -> Json:
        route = self._snapshot.route(call.route) if call.arguments else None
        return self._mask(route, call.arguments) if route else call.arguments

    def of_steps(self, call: ToolCall) -> ToolCall:
        call, found = redact_steps(call, self._snapshot, self._routes)
        self.found += found
        return call

    def of_offered(self, arguments: Json) -> Json:
        """An argument that no planned call took is hidden if any route at all would hide it."""
        masked: Json = {}
        for name, value in arguments.items():
            one = {name: value}
            takers = [self._snapshot.route(call.route) for call in self._calls if name in call.arguments]
            for route in filter(None, takers or _routes_marking(self._snapshot).get(name, [])):
                one = self._mask(route, one)
            if not takers:
                names = {name for settings in self._routes.values() for name in settings.sensitive}
                one, found = mask_names(one, names)
                self.found += found
            masked |= one
        return masked

    def _mask(self, route: Route, arguments: Json) -> Json:
        masked, found = mask_arguments(route, arguments, self._routes)
        self.found += found
        return masked


def _intents(event: Planned) -> Iterator[QueryIntent]:
    return (e.answer.intent for e in event.exchanges if isinstance(e.answer, Analyzed))


class _Redactor:
    """Rewrites the parts of an event that can hold the caller's words. Routes, ids and numbers stay."""

    def __init__(self, event: Planned, secrets: _Secrets) -> None:
        self._event, self._secrets = event, secrets
        self._scrubber = Scrubber(value for _, value in secrets.found)
        self._query = self._scrubber.text(event.request.query)[:MAX_QUERY_CHARS]

    def event(self) -> Planned:
        event, clean = self._event, self._scrubber.value
        paths = {path for path, _ in self._secrets.found}
        request = replace(
            event.request,
            query=self._query,
            concepts=self._words(event.request.concepts),
            arguments=self._offered(event.request.arguments),
        )
        plan = event.plan and replace(
            event.plan,
            query=self._query,
            calls=[self._call(call) for call in event.plan.calls],
            unplaced=[
                replace(span, start=self._offset(span.start), end=self._offset(span.end))
                for span in event.plan.unplaced
            ],
            warnings=clean(event.plan.warnings),
        )
        exchanges = [self._exchange(exchange) for exchange in event.exchanges]
        redacted = sorted({*paths, *event.redacted})
        return replace(
            event,
            request=request,
            plan=plan,
            exchanges=exchanges,
            error=clean(event.error),
            redacted=redacted,
        )

    def _offered(self, arguments: Json) -> Json:
        return _scrub_values(self._secrets.of_offered(arguments), self._scrubber)

    def _words(self, words: list[str]) -> list[str]:
        """Terms are split and stemmed, so they are matched by what they were made from."""
        from routebus.text.words import terms

        hidden = {term for text in self._scrubber.texts for term in terms(text)}
        if self._query != self._event.request.query:
            hidden |= set(terms(self._event.request.query))
        hidden -= set(terms(self._query))
        return [self._scrubber.text(w) for w in words if w not in hidden and hidden.isdisjoint(terms(w))]

    def _call(self, call: ToolCall) -> ToolCall:
        explanation = call.explanation and replace(
            call.explanation,
            score_components=[
                replace(part, matched=next(iter(self._words([part.matched])), MASK)) if part.matched else part
                for part in call.explanation.score_components
            ],
        )
        arguments = _scrub_values(self._secrets.of_call(call), self._scrubber)
        call = with_values(self._secrets.of_steps(call), self._scrubber.value)
        return replace(call, arguments=arguments, explanation=explanation)

    def _offset(self, offset: int) -> int:
        return min(len(self._scrubber.text(self._event.request.query[:offset])), len(self._query))

    def _exchange(self, exchange: Exchange) -> Exchange:
        question, answer, clean = exchange.question, exchange.answer, self._scrubber.value
        if isinstance(question, Decide):
            asked = question.request
            options = [replace(option, metadata={}) for option in asked.options]
            request = replace(asked, query=clean(asked.query), context=clean(asked.context), options=options)
            question = replace(question, request=request)
        match answer:
            case Analyzed(intent=intent):
                answer = Analyzed(intent=self._intent(intent))
            case Decided(result=result):
                answer = Decided(result=replace(result, metadata=clean(result.metadata)))
            case Failed():
                answer = replace(answer, message=clean(answer.message))
        return replace(exchange, question=question, answer=answer)

    def _intent(self, intent: QueryIntent) -> QueryIntent:
        # Its spans would give away a secret's length and shape.
        reading = intent.reading and read(self._query)
        arguments = self._offered(intent.arguments)
        return replace(intent, concepts=self._words(intent.concepts), arguments=arguments, reading=reading)
