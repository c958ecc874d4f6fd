"""The semantic fields that a request asks for, and how many of them a plan returns."""

from collections.abc import Iterable, Sequence

from routebus.catalog.evidence import semantic_key
from routebus.planning.binding import Binding
from routebus.planning.drafts import Draft
from routebus.planning.job import Job
from routebus.planning.projection import Need, named_fields, words_said
from routebus.planning.vocabulary import vocabulary
from routebus.retrieval.ranking import Ranked
from routebus_contracts.plans import PlanCoverage, SemanticFieldRequirement


def needs_elsewhere(
    job: Job, drafts: Sequence[Draft], candidates: Sequence[Ranked]
) -> list[tuple[Ranked, list[Need]]]:
    """Other readable candidates with fields that the request names in words that no drafted call explains."""
    planned = {made.route for made in drafts}
    others = [c for c in candidates if c.route.endpoint.output_fields and c.route not in planned]
    if not others or not drafts or all(job.writes(made.route) for made in drafts):
        return []
    said: dict[str, bool] | None = None
    for made in drafts:
        known = vocabulary(made.route)
        here = words_said(job, job.whole, made.binding, known)
        explained = known.own.union(*(need.words for need in made.projection.needs))
        said = {
            t: wanted and t not in explained and (not said or said.get(t, False))
            for t, wanted in here.items()
        }
    if not said or not (any(said.values()) or job.request.concepts):
        return []
    found = [
        (other, [need for need in named_fields(job, other.route, said, Binding()) if need.plain])
        for other in others
        if not job.writes(other.route)
    ]
    return [(other, needs) for other, needs in found if needs]


def covers(drafts: Iterable[Draft], need: Need) -> bool:
    return any(
        field.name in made.projection.reasons
        and semantic_key(field.semantic_id or field.name) == need.field.key
        and {f"{key}={value}" for key, value in field.qualifiers.items()}.issuperset(need.qualifiers)
        for made in drafts
        for field in (words.spec for words in vocabulary(made.route).by_key.get(need.field.key, ()))
    )


def coverage(job: Job, drafts: Sequence[Draft], needs: Sequence[Need]) -> PlanCoverage | None:
    qualified = {need.field.key for need in needs if need.qualifiers}
    distinct: dict[tuple[str, tuple[str, ...]], Need] = {}
    for need in needs:
        if need.qualifiers or need.field.key not in qualified:
            distinct.setdefault((need.field.key, need.qualifiers), need)
    if not distinct:
        return None
    found = PlanCoverage()
    for need in distinct.values():
        spec = need.field.spec
        requirement = SemanticFieldRequirement(
            semantic_id=spec.semantic_id or spec.name, qualifiers=list(need.qualifiers)
        )
        found.required.append(requirement)
        (found.covered if covers(drafts, need) else found.uncovered).append(requirement)
    found.complete = not found.uncovered
    if found.uncovered and drafts:
        job.warn(
            f"coverage is incomplete; no call returns: {', '.join(r.semantic_id for r in found.uncovered)}"
        )
    return found
