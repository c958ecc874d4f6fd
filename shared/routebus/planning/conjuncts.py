"""One clause that asks for several calls: "issues 18 and 19", "in Tokyo and Paris", "tags and forks"."""

from collections.abc import Sequence

from routebus.planning.drafts import Draft, draft
from routebus.planning.job import PlanJob
from routebus.planning.vocabulary import vocabulary
from routebus.ranking.ranking import Ranked
from routebus.text.words import is_plural

# "Romeo and Juliet" is one thing to search for.
_FREE_TEXT = frozenset(("q", "query", "search", "keyword", "keywords", "text", "title"))
_JOINERS = ("and", ",")


def conjuncts(job: PlanJob, lead: Draft, candidates: Sequence[Ranked]) -> list[Draft]:
    """The calls in spoken order, or `lead` alone. A write is multiplied only for things named one by one."""
    sheet, lowers = lead.fit.sheet, job.worded.sentence.lowers
    if sheet.several > 1:
        others = range(1, min(sheet.several, job.request.max_calls + 1))
        return [lead, *(_again(job, lead, lead.ranked, lead.positions, n) for n in others)]
    if (job.writes(lead.route) and sheet.resource.changes) or not any(
        lowers[at] == "and" for at in lead.positions
    ):
        return [lead]
    return _resources(job, lead, candidates) or _values(job, lead)


def _again(job: PlanJob, lead: Draft, ranked: Ranked, positions: Sequence[int], pick: int = 0) -> Draft:
    return draft(
        job, ranked, positions, lead.selection, known=lead.fit.sheet.known, pick=pick, advised=not pick
    )


def _values(job: PlanJob, lead: Draft) -> list[Draft]:
    """The same route for each value that can stand exactly where its neighbour did."""
    sheet = lead.fit.sheet
    if any(sheet.word(at) == "between" for at in lead.positions):
        return [lead]
    # Where the series as a whole was no value, nothing of it was read.
    unread = [range(m.first, m.last + 1) for m in sheet.mentions if m.last in sheet.free]
    for own in (*_read(job, lead).values(), *(unread[:4] if lead.binding.missing(lead.route) else ())):
        items = _series(job, lead, own)
        if len(items) < 2:
            continue
        whole = range(items[0][0], items[-1][-1] + 1)
        found = [
            _again(job, lead, lead.ranked, [at for at in lead.positions if at in item or at not in whole])
            for item in items[: job.request.max_calls + 1]
        ]
        places = {
            (
                frozenset(made.binding.values),
                next((k for k, read in _read(job, made).items() if read == item), ""),
            )
            for made, item in zip(found, items, strict=False)
        }
        stands = len(places) == 1 and all(
            name and names >= lead.binding.values.keys() for names, name in places
        )
        if stands and len({repr(made.binding.values) for made in found}) == len(found):
            return found
    return [lead]


def _read(job: PlanJob, made: Draft) -> dict[str, range]:
    return {
        name: job.worded.sentence.positions(source.start, source.end)
        for name, source in made.binding.sources.items()
        if source.start is not None and source.end is not None and name.lower() not in _FREE_TEXT
    }


def _series(job: PlanJob, lead: Draft, own: range) -> list[range]:
    """`own` with the unused phrases that commas and an "and" join to it."""
    sheet, lowers, mention_at = lead.fit.sheet, job.worded.sentence.lowers, job.worded.mention_at
    items = [own]
    while (
        (after := mention_at.get(items[-1][-1] + 1))
        and after.lead > items[-1][-1]
        and after.last in sheet.free
    ):
        if (
            not all(lowers[at] in _JOINERS for at in range(after.lead, after.first))
            or after.lead == after.first
        ):
            break
        items.append(range(after.first, after.last + 1))
    while (
        (this := mention_at.get(items[0][0]))
        and this.first == items[0][0] > this.lead
        and this.lead - 1 in sheet.free
    ):
        before = mention_at.get(this.lead - 1)
        if not before or not all(lowers[at] in _JOINERS for at in range(this.lead, this.first)):
            break
        items.insert(0, range(before.first, before.last + 1))
    return items if lowers[items[-1][0] - 1] == "and" else [own]


def _resources(job: PlanJob, lead: Draft, candidates: Sequence[Ranked]) -> list[Draft]:
    """A route of the lead's tool for each plural of a series, if the lead is one or lacks a value."""
    sentence = job.worded.sentence
    plurals = [
        m
        for m in lead.fit.sheet.mentions
        if sentence.tokens[m.last].kind == "word" and is_plural(sentence.lowers[m.last])
    ]
    series = plurals[:1]
    for mention in plurals[1:]:
        if mention.lead == series[-1].last + 1 and sentence.lowers[mention.lead] in _JOINERS:
            series.append(mention)
        elif len(series) == 1:
            series = [mention]
    if len(series) < 2:
        return []
    nouns = [set(sentence.tokens[mention.last].stems[-1:]) for mention in series]
    every, missing = set[str]().union(*nouns), set(lead.binding.missing(lead.route))
    whole = range(series[0].first, series[-1].last + 1)
    reads = [c for c in candidates if c.route.tool is lead.route.tool and not job.writes(c.route)]
    found = []
    for mention, noun in zip(series, nouns, strict=True):
        alone = [at for at in lead.positions if at not in whole or mention.first <= at <= mention.last]
        for ranked in (c for c in reads if noun and every & vocabulary(c.route).own == noun):
            made = _again(job, lead, ranked, alone)
            if set(made.binding.missing(made.route)) <= missing and not made.fit.unplaced:
                found.append(made)
                break
    routes = {made.route for made in found}
    return (
        found if len(routes) == len(series) and (lead.route in routes or missing or lead.fit.unplaced) else []
    )
