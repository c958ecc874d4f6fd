"""The field and evidence surfaces: a backend may narrow a drafted call or veto it, and nothing more."""

from routebus.base.steps import Steps
from routebus.catalog.cards import clip
from routebus.catalog.evidence import answer_fields, available_evidence, missing_evidence
from routebus.planning.decisions import MAX_DESCRIPTION, Offer, abstained, ask
from routebus.planning.drafts import Draft
from routebus.planning.job import PlanJob
from routebus_contracts.specs import FieldSpec

MAX_FIELD_PAGES = 16

_VERDICTS = (
    Offer("evidence:sufficient", "sufficient", "The declared evidence is enough for this request."),
    Offer("evidence:insufficient", "insufficient", "The declared evidence is not enough for this request."),
)


def could_pass(job: PlanJob, made: Draft) -> bool:
    """The local precheck, before any backend hears of the route. A narrower choice of fields may yet pass."""
    policy = job.settings.decision
    if not (missing := made.lacks(job)):
        return True
    if policy.enabled and policy.field_selection:
        for field in answer_fields(made.route, ()):
            if not missing_evidence(made.route, [field.name], job.evidence, job.field_evidence):
                return True
    _reject(job, made, missing)
    return False


def review(job: PlanJob, made: Draft) -> Steps[bool]:
    """Settle the call's fields, then say whether its evidence holds for them."""
    policy = job.settings.decision
    if not could_pass(job, made):
        return False
    if policy.enabled and policy.field_selection:
        yield from _choose_fields(job, made)
        if missing := made.lacks(job):
            _reject(job, made, missing)
            return False
    if policy.enabled and policy.evidence_sufficiency and job.wants_evidence:
        return (yield from _gate(job, made))
    return True


def _reject(job: PlanJob, made: Draft, missing: list[str]) -> None:
    job.warn(f"{made.route.id} lacks the requested evidence: {', '.join(missing)}")


def _choose_fields(job: PlanJob, made: Draft) -> Steps[None]:
    size, reasons = job.settings.decision.max_options, made.projection.reasons
    fields = answer_fields(made.route, ())
    kept = [n for n, field in enumerate(fields) if field.name in reasons]
    if not kept:
        return
    others = [n for n, field in enumerate(fields) if field.name not in reasons]
    offered = sorted(kept + others[: max(0, size - len(kept))])[: MAX_FIELD_PAGES * size]
    chosen: set[int] = set()
    for start in range(0, len(offered), size):
        page = offered[start : start + size]
        offers = [_field_offer(n, fields[n]) for n in page]
        picked = yield from ask(job, "field", offers, len(kept), {"route": made.route.id})
        if picked is None:
            return
        chosen.update(page[position] for position in picked)
    if not chosen:
        abstained(job, "field")
        return
    # A field that the backend never saw is not one that it turned down.
    final = {fields[n].name: reasons[fields[n].name] for n in set(kept) - set(offered)}
    final |= {fields[n].name: "decision_backend" for n in chosen}
    made.projection.reasons = {
        field.name: final.get(field.name, "identifier")
        for field in made.route.endpoint.output_fields
        if field.identifier or field.name in final
    }


def _field_offer(number: int, field: FieldSpec) -> Offer:
    notes = [
        field.description,
        *field.aliases,
        field.unit,
        *(f"{k}={v}" for k, v in field.qualifiers.items()),
    ]
    description = clip("; ".join(filter(None, notes)), MAX_DESCRIPTION)
    return Offer(f"field:{number}", field.name, description, {"field": field.name})


def _gate(job: PlanJob, made: Draft) -> Steps[bool]:
    route = made.route
    answers = answer_fields(route, made.projection.reasons)
    context = {
        "route": route.id,
        "fields": [field.name for field in answers[:50]],
        "requested": job.evidence.model_dump(),
        "available": available_evidence(route.tool, answers).model_dump(),
    }
    picked = yield from ask(job, "evidence", _VERDICTS, 1, context)
    if picked == []:
        abstained(job, "evidence")
    if picked == [1]:
        job.warn(f"the decision backend judged the evidence for {route.id} insufficient")
    return picked != [1]
