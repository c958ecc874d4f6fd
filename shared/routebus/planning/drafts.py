"""A call while it is being worked out, and its final form."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

from routebus.base.cached import cached_property
from routebus.catalog.evidence import answer_fields, available_evidence, fields_meaning, missing_evidence
from routebus.catalog.routes import Route
from routebus.planning.binding import bind
from routebus.planning.job import PlanJob
from routebus.planning.placement.place import Fit, place
from routebus.planning.placement.resources import Reads, family_of
from routebus.planning.placement.sheet import Binding, Known, Sheet
from routebus.planning.projection import Projection, project
from routebus.planning.vocabulary import vocabulary
from routebus.ranking.ranking import Ranked
from routebus.ranking.suppliers import supplier
from routebus_contracts.plans import ArgumentSource, FieldSelection, PlanExplanation, ToolCall
from routebus_contracts.selections import Select


@dataclass
class Draft:
    """`selection` says who chose the route."""

    ranked: Ranked
    fit: Fit
    selection: str
    job: PlanJob

    @cached_property
    def projection(self) -> Projection:
        """Only for a call that is kept, since most drafts lose to another."""
        return project(self.job, self.fit.sheet)

    @property
    def route(self) -> Route:
        return self.ranked.route

    @property
    def binding(self) -> Binding:
        return self.fit.sheet.binding

    @property
    def positions(self) -> Sequence[int]:
        return self.fit.sheet.positions

    def lacks(self, job: PlanJob) -> list[str]:
        return missing_evidence(self.route, self.projection.reasons, job.evidence, job.field_evidence)


def draft(
    job: PlanJob,
    ranked: Ranked,
    positions: Sequence[int],
    selection: str,
    *,
    advised: bool = True,
    known: Sequence[Known] = (),
    pick: int = 0,
    implied: bool = False,
) -> Draft:
    route = ranked.route
    reads = Reads(family_of(job.index, route), job.scope.available)
    binding = bind(job, route, advised=advised)
    sheet = Sheet(
        job.worded, job.resource(route), reads, positions, binding, job.intent.read_at, known, pick, implied
    )
    vouched = selection in ("only", "decision_backend") or route.id in job.intent.preferred_endpoints
    return Draft(ranked, place(sheet, vouched=vouched, pinned=selection == "only"), selection, job)


def finish(job: PlanJob, drafts: Sequence[Draft]) -> list[ToolCall]:
    if not drafts:
        return []
    # An argument that one call of the plan takes is not lost to the others.
    homeless = _in_all([each.binding.spare for each in drafts])
    if refused := _in_all([each.binding.refused for each in drafts]):
        job.warn(f"ignored the analyzer's undeclared or invalid arguments: {_listed(refused)}")
    calls = [_call(job, each, homeless) for each in drafts]
    for name in job.field_evidence:
        if not any(name in call.field_evidence for call in calls):
            job.warn(f"field_evidence names {name!r}, which no planned call returns")
    return calls


def _in_all(lists: Sequence[list[str]]) -> list[str]:
    common = set(lists[0]).intersection(*lists[1:])
    return [name for name in lists[0] if name in common]


def _call(job: PlanJob, made: Draft, homeless: list[str]) -> ToolCall:
    route, binding = made.route, made.binding
    reasons = {} if job.only_searches else made.projection.reasons
    sheet, ignored = made.fit.sheet, binding.spare + binding.refused
    if job.request.arguments and _place_callers(job, made, homeless):
        ignored = [name for name in ignored if name not in binding.values]
    missing = binding.missing(route)
    if missing:
        job.warn(f"{route.id} is missing required arguments: {_listed(missing)}")
    kept = [f for f in route.endpoint.output_fields if f.name in reasons] if job.field_evidence else []
    answers = (
        answer_fields(route, reasons) if not job.only_searches and vocabulary(route).has_evidence else []
    )
    return ToolCall(
        tool=route.tool.key,
        endpoint=route.endpoint.name,
        schema_fingerprint=route.fingerprint,
        arguments={
            k: copy.deepcopy(v) if isinstance(v, dict | list) else v for k, v in binding.values.items()
        },
        missing_required_arguments=missing,
        suppliers={
            n: found.id for n in missing if (found := supplier(job.index, route, n, job.scope.allowed))
        },
        lookups=binding.lookups,
        condition=sheet.condition,
        select=None if sheet.select == Select() else sheet.select,
        all=sheet.all,
        fields=list(reasons),
        evidence=available_evidence(route.tool, answers),
        required_evidence=copy.copy(job.evidence),
        field_evidence={
            name: copy.copy(e) for name, e in job.field_evidence.items() if fields_meaning(name, kept)
        },
        score=made.ranked.score,
        explanation=PlanExplanation(
            candidate_selection=made.selection,
            score_components=list(made.ranked.components),
            field_selection=[FieldSelection(field=name, reason=reason) for name, reason in reasons.items()],
            ignored_arguments=ignored,
            argument_sources=binding.sources,
        ),
    )


def _place_callers(job: PlanJob, made: Draft, homeless: list[str]) -> bool:
    """Report the caller's arguments that do not fit. True when they stay on the call all the same."""
    route, binding = made.route, made.binding
    invalid = [
        name
        for name, source in binding.sources.items()
        if source.origin == "caller"
        and name in route.parameters
        and not route.accepts(name, binding.values[name])
    ]
    if invalid:
        job.warn(f"{route.id} does not accept the value given for: {_listed(invalid)}")
    if not homeless:
        return False
    if not job.writes(route):
        job.warn(f"{route.id} ignores undeclared arguments: {_listed(homeless)}")
        return False
    # Without them the write would do something other than what was asked. With them, the executor refuses it.
    for name in homeless:
        binding.put(name, job.request.arguments[name], ArgumentSource(origin="caller"))
    job.warn(
        f"{route.id} may write, so it will be refused until these undeclared arguments "
        f"are removed or renamed: {_listed(homeless)}"
    )
    return True


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return ", ".join(name[:100] for name in names[:20]) + more
