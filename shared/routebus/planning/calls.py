"""From the parts of a request to its calls: one for each part, then any that complete coverage."""

from collections.abc import Iterator, Sequence

from routebus.base.steps import Steps
from routebus.planning.conjuncts import conjuncts
from routebus.planning.coverage import coverage, covers, needs_elsewhere
from routebus.planning.drafts import Draft, draft
from routebus.planning.job import PlanJob
from routebus.planning.parts import Part, share_arguments
from routebus.planning.projection import Need
from routebus.planning.review import review
from routebus.ranking.ranking import Ranked
from routebus_contracts.plans import PlanCoverage

# A candidate stands in for one without evidence only if it scores this share of it, or has the same fields.
CLOSE_ENOUGH = 0.7


def make_calls(
    job: PlanJob, parts: Sequence[Part], candidates: Sequence[Ranked], selection: str
) -> Steps[tuple[list[Draft], PlanCoverage | None]]:
    leads = _leads(job, parts, selection)
    if job.only_searches:
        return [lead for _, lead in leads], None
    drafts: list[Draft] = []
    for part, lead in leads:
        for made in _with_stand_ins(job, part, lead):
            if (yield from review(job, made)):
                drafts.append(made)
                break
    needs = [need for made in drafts or [lead for _, lead in leads] for need in made.projection.needs]
    yield from _add_choices(job, parts, drafts)
    elsewhere = needs_elsewhere(job, drafts, candidates)
    needs += [need for _, found in elsewhere for need in found]
    yield from _add_coverage(job, elsewhere, drafts)
    return drafts, coverage(job, drafts, needs)


def _leads(job: PlanJob, parts: Sequence[Part], selection: str) -> list[tuple[Part, Draft]]:
    """Each part's first choice, in spoken order. What needs more calls than are allowed is left over."""
    leads: list[tuple[Part, Draft]] = []
    for part in parts:
        made = part.best
        ranked = (part.chosen or part.candidates)[0]
        # The analyzer proposes one value for each name, which cannot serve two calls of one route.
        advised = all(lead.route is not ranked.route for _, lead in leads)
        if made is None or part.chosen or (job.intent.arguments and not advised):
            known, who = (
                made.fit.sheet.known if made else (),
                "decision_backend" if part.chosen else selection,
            )
            made = draft(job, ranked, part.positions, who, advised=advised, known=known)
        found = conjuncts(job, made, part.chosen or part.candidates)
        # A stand-in would be drafted from the whole clause, and so answer for the wrong conjunct.
        leads += [(Part(each.positions, []), each) for each in found] if len(found) > 1 else [(part, made)]
    for _, made in leads if len(leads) > 1 else ():
        share_arguments(job, made, [lead for _, lead in leads])
    most = job.request.max_calls
    if len(leads) > most:
        job.warn(f"the request needs more than max_calls ({most}); raise it to plan the rest")
        served = {at for _, made in leads[:most] for at in made.positions}
        for _, made in leads[most:]:
            keys = [
                at for key in made.fit.sheet.resource.keys if (at := made.fit.sheet.said_at.get(key.slot))
            ]
            job.leave([at for at in made.positions if at not in served] or keys[-1:], "action")
    return leads[:most]


def _with_stand_ins(job: PlanJob, part: Part, lead: Draft) -> Iterator[Draft]:
    """The lead, then candidates that answer the same question. A write has no stand-in and is none."""
    yield lead
    if job.writes(lead.route):
        return
    wanted = {need.field.key for need in lead.projection.needs}
    for ranked in part.candidates[: job.settings.decision.max_options]:
        if ranked.route is not lead.route and not job.writes(ranked.route):
            made = draft(job, ranked, lead.positions, "evidence")
            if wanted & {need.field.key for need in made.projection.needs} or (
                not wanted and ranked.score >= CLOSE_ENOUGH * lead.ranked.score
            ):
                yield made


def _add_choices(job: PlanJob, parts: Sequence[Part], drafts: list[Draft]) -> Steps[None]:
    """A backend's further choices. Only a clause of the request can ask for a write."""
    for part in parts:
        for ranked in part.chosen[1:]:
            if len(drafts) == job.request.max_calls or any(made.route is ranked.route for made in drafts):
                continue
            if job.writes(ranked.route):
                job.warn(
                    f"the decision backend also chose {ranked.route.id}, a write that no clause asks for"
                )
            elif (yield from review(job, made := draft(job, ranked, part.positions, "decision_backend"))):
                drafts.append(made)
    drafts.sort(key=lambda made: made.positions[0])


def _add_coverage(
    job: PlanJob, elsewhere: list[tuple[Ranked, list[Need]]], drafts: list[Draft]
) -> Steps[None]:
    """Greedily, by needs newly covered and then by rank."""
    left = list(elsewhere)
    while left and len(drafts) < job.request.max_calls:
        gains = [sum(not covers(drafts, need) for need in needs) for _, needs in left]
        if not max(gains):
            return
        ranked, _ = left.pop(gains.index(max(gains)))
        made = draft(job, ranked, job.whole, "coverage")
        if (yield from review(job, made)):
            drafts.append(made)
