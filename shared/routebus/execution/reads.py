"""Reads that the executor makes for a call: further pages, look-ups and conditions.

Each is an ordinary read by the same caller: checked, ruled on, counted against limits and audited.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from routebus.catalog.overrides import asks_only, is_search, settings_for
from routebus.catalog.paging import Paging, paging_of
from routebus.catalog.routes import Route
from routebus.catalog.snapshot import Snapshot
from routebus.config.planning import RouteSettings
from routebus.execution.attempt import Attempt
from routebus.execution.checks import Refusal, check_arguments, visible_route
from routebus.execution.pages.turning import Position
from routebus.journal.redaction import redact_arguments, scrub
from routebus.policy.authority import Authority
from routebus.transports.outcome import Outcome
from routebus_contracts.base import Json
from routebus_contracts.events import Checked
from routebus_contracts.executions import CallResult, Ruling

Purpose = Literal["lookup", "condition", "page"]


@dataclass
class Reader:
    """`send` puts the event on record and makes the read, within the caller's limits."""

    attempt: Attempt
    authority: Authority
    snapshot: Snapshot
    routes: Mapping[str, RouteSettings]
    send: Callable[[Route, Position, Checked], Awaitable[Outcome]]

    def route(self, route_id: str) -> Route:
        return visible_route(route_id, self.snapshot, self.authority, self.attempt.job.who)

    def is_read(self, route: Route) -> bool:
        return bool(self.authority.operation(route).read_only)

    def is_repeatable(self, route: Route) -> bool:
        return self.is_read(route) or is_search(route, self.routes)

    def only_answers(self, route: Route) -> bool:
        """Then a call whose answer cannot be given has failed. A write that took effect has not."""
        return self.is_read(route) or asks_only(route, self.routes)

    def wrote(self, results: Sequence[CallResult]) -> bool:
        routes = (self.snapshot.route(result.route) for result in results if result.status == "ok")
        return not all(route and self.is_repeatable(route) for route in routes)

    def paging(self, route: Route) -> Paging:
        return paging_of(route, settings_for(route, self.routes).paging)

    def rule_on(self, route: Route, arguments: Json) -> Ruling:
        return self.authority.rule_on(route, self.attempt.job.who, arguments)

    def checked(
        self, route: Route, arguments: Json, ruling: Ruling, purpose: Purpose | None = None
    ) -> Checked:
        shown, redacted = redact_arguments(route, arguments, self.authority.routes)
        if purpose and (own := self.snapshot.route(self.attempt.call.route)):
            # A read may inherit what is only sensitive in the call.
            shown = scrub(shown, own, self.attempt.call.arguments, self.authority.routes)
        context: Json = {**self.attempt.context, "route": route.id}
        return Checked(
            **context,
            groups=self.attempt.job.groups,
            arguments=shown,
            redacted=redacted,
            schema_fingerprint=route.fingerprint,
            registry_version=self.snapshot.version,
            effect=ruling.effect,
            rule=ruling.rule,
            reason=ruling.reason,
            purpose=purpose,
        )

    async def read(
        self, route: Route, at: Position, purpose: Purpose, approved: Checked | None = None
    ) -> Outcome:
        """Never waits for a person. A call's approval covers its further pages, under the same rule."""
        try:
            if not self.is_repeatable(route):
                raise Refusal("not_sent", "not_a_read", f"{route.id} is not classified as a read")
            check_arguments(route, at.arguments)
            ruling = self.rule_on(route, at.arguments)
            checked = self.checked(route, at.arguments, ruling, purpose)
            covered = approved and (approved.effect, approved.rule) == (ruling.effect, ruling.rule)
            if ruling.effect != "allow" and not covered:
                await self.attempt.record(checked)
                why = ruling.reason if ruling.effect == "deny" else f"{route.id} needs an approval of its own"
                raise Refusal("denied", "policy_denied", why)
            outcome = await self.send(route, at, checked)
        except Refusal as refusal:
            return Outcome("not_sent", error=refusal.problem)
        if outcome.error:
            outcome.error.message = scrub(outcome.error.message, route, at.arguments, self.authority.routes)
        return outcome
