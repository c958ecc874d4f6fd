"""What a whole plan leaves over, and what would complete it."""

from collections.abc import Sequence

from routebus.catalog.changes import some
from routebus.planning.drafts import Draft
from routebus.planning.job import PlanJob
from routebus_contracts.plans import Unplaced

_ADVICE = {
    "condition": "a condition cannot be checked; read the thing first, then order the change without it",
    "action": "no route does all that is asked; ask for each part by itself",
}


def unplaced(job: PlanJob, drafts: Sequence[Draft]) -> list[Unplaced]:
    """Words that one call leaves are served if another takes them. Advice never repeats them."""
    sentence, found = job.worded.sentence, list(job.unplaced)
    for made in drafts:
        for each in made.fit.unplaced:
            tokens = sentence.positions(each.start, each.end)
            others = (other for other in drafts if other is not made and tokens[0] in other.positions)
            if each not in found and not any(_serves(other, each) for other in others):
                found.append(each)
                job.warn(_ADVICE.get(each.kind) or _what_it_takes(made))
    read = {at for made in drafts for at in made.positions}
    if not found and (beyond := [m.first for m in job.worded.mentions if m.first not in read]):
        job.leave(beyond, "action")
        found += job.unplaced
    if unread := job.worded.unread:
        job.warn("the request is longer than can be read; shorten it, and pass long text as an argument")
        found.append(Unplaced(start=unread[0], end=unread[1], kind="value"))
    return sorted(found, key=lambda each: each.start)


def _serves(made: Draft, part: Unplaced) -> bool:
    return not any(each.start < part.end and part.start < each.end for each in made.fit.unplaced)


def _what_it_takes(made: Draft) -> str:
    sheet = made.fit.sheet
    free = [".".join(s.path) for s in sheet.resource.settable if not (sheet.is_set(s) or s.deep or s.wraps)]
    fields = (
        [each.path for each in sheet.resource.records.fields if not each.inner]
        if sheet.resource.lists
        else []
    )
    takes = f"{made.route.id} can also take: {some(free)}" if free else f"{made.route.id} takes nothing more"
    return takes + (f"; its records can be tested on: {some(fields)}" if fields else "")
