"""Who may decide a parked call or settle an unknown one, and what they are told of the request."""

from contextlib import suppress

from routebus.base.errors import UnavailableError
from routebus.catalog.cards import card, clip
from routebus.catalog.snapshot import Snapshot
from routebus.execution.ledger import Job
from routebus.journal.recorder import Recorder
from routebus.policy.authority import Authority
from routebus_contracts.base import Json
from routebus_contracts.callers import Caller
from routebus_contracts.events import Planned
from routebus_contracts.executions import Approval
from routebus_contracts.subjects import ANONYMOUS

MAX_WORDS_CHARS = 2_000


class Oversight:
    """One person's view of other callers' calls. `owner` may speak for anyone, so nothing is kept from it."""

    def __init__(self, person: Caller, authority: Authority, snapshot: Snapshot, owner: str | None) -> None:
        self._person, self._authority, self._snapshot = person, authority, snapshot
        self._owner = person.name == owner

    def approvers(self, approval: Approval) -> list[str]:
        """Today's policy names them, so that taking someone off a rule also covers the calls that wait."""
        authority, route = self._authority, self._snapshot.route(approval.route)
        if route is None or approval.redacted or approval.policy_version == authority.version:
            return approval.approvers
        ruling = authority.rule_on(route, Caller(approval.caller, approval.groups), approval.arguments)
        return ruling.approvers if ruling.effect == "require_approval" else approval.approvers

    def may_decide(self, approval: Approval) -> bool:
        approvers = self.approvers(approval)
        return self._owner or not approvers or self._authority.among(approvers, self._person)

    def shown(self, approval: Approval) -> Approval:
        """With what its route is and does, and without the caller's groups."""
        told: Json = {"approvers": self.approvers(approval), "groups": ()}
        route = self._snapshot.route(approval.route)
        if route and route.fingerprint == approval.schema_fingerprint:
            facts = self._authority.operation(route)
            told |= {"read_only": facts.read_only, "destructive": facts.destructive}
            told["description"] = card(route, schemas=False).description
        else:
            told["description"] = "The route has been changed or removed since this call was made."
        return approval.model_copy(update=told)

    def may_settle(self, route_id: str, approval: Approval | None) -> bool:
        """A call's named approvers may; where it had none, any approver for whom its tool exists."""
        if self._owner or self._person.admin or self._person.name == ANONYMOUS:
            return True
        if approval and self.approvers(approval):
            return self.may_decide(approval)
        return self._authority.admits(route_id.rpartition(".")[0], self._person)


async def words_of(job: Job, recorder: Recorder) -> str | None:
    """The request that the job was planned from, as the log holds it: with sensitive values redacted."""
    if job.plan_id and recorder.log:
        with suppress(UnavailableError):
            for event in await recorder.log.find(job.plan_id):
                if isinstance(event, Planned) and event.caller == job.caller:
                    return clip(event.request.query, MAX_WORDS_CHARS)
    return None
