"""Which output fields a request names. Dropping a wanted field is worse than keeping a spare one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from routebus.catalog.evidence import semantic_key
from routebus.catalog.routes import Route
from routebus.planning.binding import Binding
from routebus.planning.job import Job, Span
from routebus.planning.vocabulary import FieldWords, Vocabulary, terms_of, vocabulary

_WORD = re.compile(r"[^\W_]+|[,;]")
# The word after one of these is a criterion ("sorted by stars"), not a thing to return.
_CRITERIA = frozenset(("by", "where", "whose", "without", "except", "than", "not"))


@dataclass(frozen=True, slots=True)
class Need:
    """A field that the request names, by `words`. It is `plain` when the whole of a name was said."""

    field: FieldWords
    words: frozenset[str]
    qualifiers: tuple[str, ...]
    plain: bool


@dataclass(slots=True)
class Projection:
    """`reasons` maps each kept field, in declared order, to why it is kept."""

    reasons: dict[str, str] = field(default_factory=dict)
    needs: list[Need] = field(default_factory=list)


def project(job: Job, route: Route, span: Span, binding: Binding) -> Projection:
    declared = route.endpoint.output_fields
    if not declared:
        return Projection()
    known = vocabulary(route)
    said = words_said(job, span, binding, known)
    needs = named_fields(job, route, said, binding)
    if not needs:
        return Projection({f.name: "identifier" if f.identifier else "recall_first" for f in declared})
    kept = dict.fromkeys(_mentioned(known, said, needs), "mentioned")
    kept |= {need.field.spec.name: "named" for need in needs}
    reasons = {
        f.name: "identifier" if f.identifier else kept[f.name]
        for f in declared
        if f.identifier or f.name in kept
    }
    return Projection(reasons, needs)


def words_said(job: Job, span: Span, binding: Binding, known: Vocabulary) -> dict[str, bool]:
    """The terms in `span` that are no argument's value, and whether each could be a thing to return."""
    query = job.request.query
    taken = [(s.start, s.end) for s in binding.sources.values() if s.start is not None and s.end is not None]
    given = {
        term
        for name, value in binding.values.items()
        if isinstance(value, str) and binding.sources[name].origin != "request"
        for term in terms_of(value[:200])
    }
    words = [
        ","
        if taken and any(start < word.end() and word.start() < end for start, end in taken)
        else word.group()
        for word in _WORD.finditer(query, *span)
    ]
    said: dict[str, bool] = {}
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        found = terms_of(word)
        if not found:
            continue
        # In "private repositories" the first word narrows the resource, and the answer is the repositories.
        narrows = after.endswith("s") and any(t in known.own or t in known.summary for t in terms_of(after))
        wanted = not narrows and before.lower() not in _CRITERIA
        for term in found:
            if term not in given:
                said[term] = wanted or said.get(term, False)
    return said


def named_fields(job: Job, route: Route, said: dict[str, bool], binding: Binding) -> list[Need]:
    known, writes = vocabulary(route), job.writes(route)
    concepts = _concepts(job)
    said = said | {term: True for concept in concepts for term in terms_of(concept)}
    found = {
        words.spec.name: (words, frozenset(terms_of(concept)), True)
        for concept in concepts
        for words in known.by_key.get(semantic_key(concept), ())
    }
    hits = [term for term, wanted in said.items() if wanted and term in known.by_term]
    if hits:
        inputs = [n for n, p in route.parameters.items() if writes or p.required or n in binding.values]
        own = known.own.union(*map(terms_of, inputs))
        if writes:
            own |= {next(iter(said))}  # The verb: "close issue 5" does not ask for `closed_at`.
        for term in hits:
            for words, name, whole in _closest(term, said, known):
                if _counts(term, words, whole, own, known) and (whole or not writes):
                    found.setdefault(words.spec.name, (words, name.intersection(said), whole))
    return _most_specific([Need(w, by, _qualifiers(job, w), plain) for w, by, plain in found.values()])


def _concepts(job: Job) -> list[str]:
    """The caller's concepts, and the analyzer's unless they only repeat a word of the request."""
    extra = [c for c in job.intent.concepts if c not in job.request.concepts]
    if extra:
        spoken = {t for word in _WORD.findall(job.request.query) for t in (word.lower(), *terms_of(word))}
        extra = [c for c in extra if c.lower() not in spoken]
    return job.request.concepts + extra


def _closest(
    term: str, said: dict[str, bool], known: Vocabulary
) -> Iterator[tuple[FieldWords, frozenset[str], bool]]:
    """Of the names with `term` in them, those with the fewest words left unsaid, then the most said."""
    scored = [
        ((len(unsaid := name.difference(said)), len(unsaid) - len(name)), words, name)
        for words in known.by_term[term]
        for name in words.names
        if term in name
    ]
    best = min(score for score, _, _ in scored)
    return ((words, name, not best[0]) for score, words, name in scored if score == best)


def _counts(term: str, words: FieldWords, whole: bool, own: frozenset[str], known: Vocabulary) -> bool:
    """A word that also names the endpoint or its resource needs more proof that it means the field."""
    if term in own:
        return whole and words.measure
    if term in known.summary:
        return words.measure or (whole and not words.container)
    return not term.isdigit()


def _qualifiers(job: Job, words: FieldWords) -> tuple[str, ...]:
    if not words.spec.qualifiers:
        return ()
    text = " ".join((job.request.query, *job.request.concepts))
    return tuple(
        f"{key}={value}"
        for key, value in sorted(words.spec.qualifiers.items())
        if (parts := re.findall(r"\d+|[^\W\d_]+", value))
        and re.search(rf"(?<!\w){'[^a-zA-Z0-9]?'.join(parts)}(?!\w)", text, re.IGNORECASE)
    )


def _most_specific(needs: list[Need]) -> list[Need]:
    """A field whose qualifier was said displaces its twins."""
    qualified = {need.field.key for need in needs if need.qualifiers}
    return [need for need in needs if need.qualifiers or need.field.key not in qualified]


def _mentioned(known: Vocabulary, said: dict[str, bool], needs: list[Need]) -> Iterator[str]:
    """Fields that could not narrow the answer alone but may be meant, as `datetime` is by "time"."""
    spare = said.keys() - {word for need in needs for word in need.words}
    endings = tuple(term for term in spare if len(term) >= 4)
    for term, fields in known.by_term.items() if spare else ():
        for words in fields if term in spare else ():
            if any(name <= said.keys() for name in words.names):
                yield words.spec.name
    for key, fields in known.by_key.items() if endings else ():
        if key.endswith(endings):
            yield from (
                words.spec.name for words in fields if words.spec.name.isalpha() and words.spec.name.islower()
            )
