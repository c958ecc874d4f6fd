"""The semantic fields that a request asks for, and how many of them a plan returns."""

from collections.abc import Iterable, Sequence

from routebus.planning.drafts import Draft
from routebus.planning.job import PlanJob
from routebus.planning.placement.sheet import Binding
from routebus.planning.projection import Need, Said, most_specific, named_fields, words_said
from routebus.planning.vocabulary import terms_of, vocabulary
from routebus.ranking.ranking import Ranked
from routebus_contracts.plans import PlanCoverage, SemanticFieldRequirement

# Below this share of the best score, a candidate's field counts only if it has a declared meaning.
RELEVANT = 0.25


def needs_elsewhere(
    job: PlanJob, drafts: Sequence[Draft], candidates: Sequence[Ranked]
) -> list[tuple[Ranked, list[Need]]]:
    """Other reads among the candidates, with the fields that they have for words that no draft explains."""
    planned = {made.route for made in drafts}
    others = [c for c in candidates if c.route not in planned and c.route.endpoint.output_fields]
    said = _unexplained(job, drafts) if others else {}
    wanted = {term for term in said if said[term]}
    if not (wanted or (said and job.request.concepts)):
        return []
    found, has_concepts = [], bool(job.intent.concepts or job.request.concepts)
    # A word that a real route's call accounts for asks for no field elsewhere.
    left = (
        wanted
        if not all(made.fit.sheet.resource.grounded for made in drafts) or not drafts
        else _left(job, drafts)
    )
    for other in others:
        could_match = has_concepts or wanted & vocabulary(other.route).by_term.keys()
        if could_match and not job.writes(other.route):
            relevant = other.score >= RELEVANT * candidates[0].score
            named = named_fields(job, other.route, said, Binding())
            if needs := [
                n
                for n in named
                if n.plain and ((relevant and (has_concepts or n.words & left)) or n.field.measure)
            ]:
                found.append((other, needs))
    return found


def _left(job: PlanJob, drafts: Sequence[Draft]) -> set[str]:
    spans = (each for made in drafts for each in made.fit.unplaced if each.kind == "thing")
    return {term for each in spans for term in terms_of(job.request.query[each.start : each.end])}


def _unexplained(job: PlanJob, drafts: Sequence[Draft]) -> Said:
    said: Said = {}
    explained: set[str] = set()
    for made in drafts:
        known = vocabulary(made.route)
        explained.update(known.own, *(need.words for need in made.projection.needs))
        if not job.writes(made.route):
            alone = made.projection.said if len(drafts) == 1 else None
            said |= alone or words_said(job, made.positions, [each.fit.sheet for each in drafts], known)
    return {term: wanted and term not in explained for term, wanted in said.items()}


def covers(drafts: Iterable[Draft], need: Need) -> bool:
    return any(
        words.spec.name in made.projection.reasons
        and {f"{key}={value}" for key, value in words.spec.qualifiers.items()}.issuperset(need.qualifiers)
        for made in drafts
        for words in vocabulary(made.route).by_key.get(need.field.key, ())
    )


def coverage(job: PlanJob, drafts: Sequence[Draft], needs: Sequence[Need]) -> PlanCoverage | None:
    if not needs:
        return None
    distinct: dict[tuple[str, tuple[str, ...]], Need] = {}
    for need in most_specific(needs):
        distinct.setdefault((need.field.key, need.qualifiers), need)
    found = PlanCoverage()
    for need in distinct.values():
        name = need.field.spec.semantic_id or need.field.spec.name
        requirement = SemanticFieldRequirement(semantic_id=name, qualifiers=list(need.qualifiers))
        found.required.append(requirement)
        (found.covered if covers(drafts, need) else found.uncovered).append(requirement)
    found.complete = not found.uncovered
    if found.uncovered and drafts:
        names = ", ".join(requirement.semantic_id for requirement in found.uncovered)
        job.warn(f"coverage is incomplete; no call returns: {names}")
    return found
