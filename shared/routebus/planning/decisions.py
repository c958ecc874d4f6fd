"""Putting a finite choice to the decision backend, and what the policy makes of a non-answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from routebus.base.errors import InvalidDecisionError, PlanningError
from routebus.base.steps import Steps
from routebus.planning.answers import selected_ids
from routebus.planning.job import PlanJob
from routebus_contracts.decisions import DecisionOption, DecisionRequest
from routebus_contracts.questions import Decide, Decided, Failed

Surface = Literal["candidate", "field", "evidence"]

MAX_DESCRIPTION = 300


@dataclass(frozen=True, slots=True)
class Offer:
    id: str
    label: str
    description: str
    metadata: dict[str, Any] = field(default_factory=dict)
    lift: float = 0.0


def ask(
    job: PlanJob, surface: Surface, offers: Sequence[Offer], most: int, context: dict[str, Any] | None = None
) -> Steps[list[int] | None]:
    """The selected positions in `offers`: empty on an abstention, and None on a tolerated failure."""
    positions = {offer.id: position for position, offer in enumerate(offers)}

    def request() -> DecisionRequest:
        return DecisionRequest(
            query=job.request.query,
            options=[
                DecisionOption(id=o.id, label=o.label, description=o.description, lift=o.lift) for o in offers
            ],
            max_selections=min(most, len(offers)),
            context={"surface": surface} | (context or {}),
        )

    question = Decide(surface=surface, request=request())
    question.local.update((offer.id, offer.metadata) for offer in offers)
    answer = yield question
    if isinstance(answer, Failed):
        _failed(job, surface, f"{answer.kind}: {answer.message}", answer.cause)
        return None
    try:
        # Checked against a request of our own: the one that was handed out may have been altered.
        ids = selected_ids(answer.result if isinstance(answer, Decided) else None, request())
    except InvalidDecisionError as error:
        _failed(job, surface, f"invalid: {error}", error)
        return None
    return [positions[selected] for selected in ids]


def abstained(job: PlanJob, surface: Surface) -> bool:
    """Apply the policy to an abstention. True when the deterministic choice may stand."""
    policy = job.settings.decision
    mode = policy.candidate_abstention if surface == "candidate" else "inherit"
    outcome = policy.fallback if mode == "inherit" else mode
    if outcome == "error":
        raise PlanningError(f"the decision backend abstained from the {surface} decision")
    follows = "deterministic fallback" if outcome == "deterministic" else "no route"
    job.warn(f"the decision backend abstained from the {surface} decision; {follows}")
    return outcome == "deterministic"


def _failed(job: PlanJob, surface: Surface, reason: str, cause: BaseException | None) -> None:
    message = f"the decision backend failed in the {surface} decision ({reason})"
    if job.settings.decision.fallback == "error":
        raise PlanningError(message) from cause
    job.warn(f"{message}; deterministic fallback")
