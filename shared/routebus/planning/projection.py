"""Which output fields a request names. Dropping a wanted field is worse than keeping a spare one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from routebus.catalog.evidence import semantic_key
from routebus.catalog.routes import Route
from routebus.planning.job import PlanJob
from routebus.planning.placement.sheet import Binding, Sheet
from routebus.planning.vocabulary import FieldWords, Name, Vocabulary, terms_of, vocabulary

Said = dict[str, bool]
"""A request's terms in spoken order, and whether each could be a thing to return."""

_WIDENING = frozenset(("everything", "including"))
_WHOLE = frozenset(("all", "full", "complete", "every"))
_DETAILS = frozenset(("detail", "details", "info", "information", "field", "fields", "data"))
# The word after one of these is a criterion ("sorted by stars"), not a thing to return.
_CRITERIA = frozenset(("by", "where", "whose", "without", "except", "than", "not"))
# In a request for a list, the plural after one of these is the user's own word for what is listed.
_LISTED = frozenset(("my", "our", "all", "list", "which"))
# These introduce a value: "the user named ana" does not ask for `name`.
_LABELLING = frozenset(("named", "called", "titled", "labelled", "labeled", "tagged"))
# In a request for a list, the rest of the phrase after one of these is a topic to look for.
_TOPIC = frozenset(("about", "regarding", "containing", "matching", "mentioning", "mention", "mentions"))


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
    said: Said | None = None


def project(job: PlanJob, sheet: Sheet) -> Projection:
    route, binding = sheet.resource.route, sheet.binding
    declared = route.endpoint.output_fields
    if sheet.counted:
        return Projection({sheet.counted: "named"})
    if not declared or sheet.select.count:
        return Projection()
    known = vocabulary(route)
    said = words_said(job, sheet.positions, [sheet], known)
    needs = named_fields(job, route, said, binding)
    words = [sheet.word(at) for at in sheet.positions]
    if not needs and _names_identifier(job, sheet, known) and "and" not in words:
        return Projection({f.name: "identifier" for f in declared if f.identifier}, needs, said)
    if not needs or _wants_everything(words):
        return Projection(dict(known.everything), needs, said)
    kept = dict.fromkeys(_mentioned(known, said, needs), "mentioned")
    kept |= {need.field.spec.name: "named" for need in needs}
    reasons = {f.name: kept.get(f.name, "identifier") for f in declared if f.identifier or f.name in kept}
    return Projection(reasons, needs, said)


def _wants_everything(words: list[str]) -> bool:
    for at, word in enumerate(words):
        if word in _WIDENING or words[at : at + 2] in (["along", "with"], ["with", "its"]):
            return True
        if word in _WHOLE and not _DETAILS.isdisjoint(words[at + 1 : at + 3]):
            return True
    return False


def _names_identifier(job: PlanJob, sheet: Sheet, known: Vocabulary) -> bool:
    """As in "the titles of my issues". Elsewhere an identifier's name mostly says what to look up by."""
    for mention in sheet.mentions:
        if (sheet.word(mention.first - 1), sheet.word(mention.last + 1)) == ("the", "of"):
            asked = frozenset(terms_of(job.worded.text(mention))) in known.identifiers
            return asked and sheet.word(mention.first - 2) != "," and not job.wants_evidence
    return False


def words_said(job: PlanJob, positions: Sequence[int], sheets: Sequence[Sheet], known: Vocabulary) -> Said:
    """The terms of these tokens that are no value or test of any of the calls."""
    given, words = set[str](), [""]
    for binding in (sheet.binding for sheet in sheets):
        for name, source in binding.sources.items():
            if source.start is None and isinstance(value := binding.values[name], str) and len(value) <= 64:
                given.update(terms_of(value))
    for at in positions:
        token = job.worded.sentence.tokens[at]
        if any(at in sheet.spent for sheet in sheets):
            words.append(",")
        elif token.kind != "mark" or token.text in ",;":
            words.append(token.text)
    words.append("")
    said: Said = {}
    topic = False
    for before, word, after in zip(words, words[1:], words[2:], strict=False):
        topic = known.lists and (before in _TOPIC or (topic and before not in (",", ";", "and", "with")))
        if found := terms_of(word):
            wanted = not topic and _could_be_returned(before.lower(), word, after, known)
            for term in found:
                if term not in given:
                    said[term] = wanted or said.get(term, False)
    return said


def _could_be_returned(before: str, word: str, after: str, known: Vocabulary) -> bool:
    if before in _CRITERIA or word.lower() in _LABELLING:
        return False
    if not known.lists:
        return True
    if before in _LISTED and word.endswith("s") and after != "of":
        return False
    if word.endswith("ed") and not word.endswith("eed"):  # a filter: "issues closed last week"
        return False
    # In "private repositories" the first word narrows the resource, and the answer is the repositories.
    return not (after.endswith("s") and any(t in known.own or t in known.summary for t in terms_of(after)))


def named_fields(job: PlanJob, route: Route, said: Said, binding: Binding) -> list[Need]:
    known, concepts = vocabulary(route), _concepts(job)
    if concepts:
        said = said | {term: True for concept in concepts for term in terms_of(concept)}
    found = {
        words.spec.name: (words, frozenset(terms_of(concept)), True)
        for concept in concepts
        for words in known.by_key.get(semantic_key(concept), ())
    }
    hits = [term for term, wanted in said.items() if wanted and term in known.by_term]
    if hits:
        writes = job.writes(route)
        # A word for an input is most likely about the input, above all in a filter or a write.
        inputs = [
            n
            for n, p in route.parameters.items()
            if writes or known.lists or p.required or n in binding.values
        ]
        own = known.own.union(*map(terms_of, inputs))
        if route.endpoint.read_only is False:
            own |= {next(iter(said))}  # The verb: "close issue 5" does not ask for `closed_at`.
        for term in hits:
            for words, name, whole in _closest(term, said, known):
                enough = whole or (not writes and (words.measure or name.head in said))
                if enough and _means_field(term, words, whole, own, known):
                    found.setdefault(words.spec.name, (words, name.terms.intersection(said), whole))
    needs = [Need(words, by, _qualifiers(job, words), plain) for words, by, plain in found.values()]
    return most_specific(needs)


def most_specific(needs: Sequence[Need]) -> list[Need]:
    """A field whose qualifier was said displaces its twins."""
    qualified = {need.field.key for need in needs if need.qualifiers}
    return [need for need in needs if need.qualifiers or need.field.key not in qualified]


def _concepts(job: PlanJob) -> list[str]:
    """The caller's concepts, and the analyzer's unless they only repeat a word of the request."""
    asked = set(job.request.concepts)
    extra = [c for c in job.intent.concepts if c not in asked]
    if extra:
        spoken = {t for word in job.worded.sentence.lowers for t in (word, *terms_of(word))}
        extra = [c for c in extra if c.lower() not in spoken]
    return job.request.concepts + extra


def _closest(term: str, said: Said, known: Vocabulary) -> Iterator[tuple[FieldWords, Name, bool]]:
    """Of the names with `term` in them, those with the fewest words left unsaid, then the most said."""
    scored = [
        ((unsaid := len(name.terms.difference(said)), unsaid - len(name.terms)), words, name)
        for words in known.by_term[term]
        for name in words.names
        if term in name.terms
    ]
    best = min(score for score, _, _ in scored)
    return ((words, name, not best[0]) for score, words, name in scored if score == best)


def _means_field(term: str, words: FieldWords, whole: bool, own: frozenset[str], known: Vocabulary) -> bool:
    """A word that also names the endpoint or its resource needs more proof that it means the field."""
    if term in own:
        return whole and words.measure
    if term in known.summary:
        return words.measure or (whole and not words.container)
    return not term.isdigit()


def _qualifiers(job: PlanJob, words: FieldWords) -> tuple[str, ...]:
    if not words.spec.qualifiers:
        return ()
    text = " ".join((job.request.query, *job.request.concepts))
    return tuple(
        f"{key}={value}"
        for key, value in sorted(words.spec.qualifiers.items())
        if (parts := re.findall(r"\d+|[^\W\d_]+", value))
        and re.search(r"(?<!\w)" + r"[\W_]?".join(parts) + r"(?!\w)", text, re.IGNORECASE)
    )


def _mentioned(known: Vocabulary, said: Said, needs: list[Need]) -> Iterator[str]:
    """Fields that could not narrow the answer alone but may be meant, as `datetime` is by "time"."""
    spare = said.keys() - {word for need in needs for word in need.words}
    for term in spare & known.by_term.keys():
        for words, _, whole in _closest(term, said, known):
            if whole or not (term in known.own or term in known.summary):
                yield words.spec.name
    if endings := tuple(term for term in spare if len(term) >= 4):
        for compound, names in known.compounds.items():
            if compound.endswith(endings):
                yield from names
