"""Writes that match a request's words, and are still not what it asks for."""

import re
from itertools import takewhile

from routebus.catalog.changes import some
from routebus.planning.drafts import Draft
from routebus.planning.job import Job
from routebus.planning.vocabulary import vocabulary
from routebus.ranking.documents import Profile
from routebus.text.actions import READS, VERBS, Action
from routebus.text.lexicon import COMMON, RELATED
from routebus.text.words import STOP_WORDS, stem, terms, words

_VALUE = "\0"
_SENTENCE_END = re.compile(r"[.?!]\s")
_WONDERS = re.compile(
    r"""\W*(?:(?:so|and|but|please|explain|tell\ me|show\ me)\W+){0,3}
    (?:how\ (?:(?:do|does|can|could|would|should|might)\ (?:i|we|you|one)|to)
        |(?:(?:when|why)\ )?(?:should|must)\ (?:i|we) |why\ (?:did|would)\ \w+ |(?:did|have)\ (?:i|we|you)
        |do\ (?:i|we)\ (?:need|have)\ to |am\ i\ (?:allowed|able)\ to |is\ it\ \w+\ to
        |what\ (?:(?:happens|would\ happen|will\ happen)\ )?(?:if|when)\ (?:i|we|you))
    \ (?:\w+ly\ )?(?P<verb>\w+)""",
    re.IGNORECASE | re.VERBOSE,
)
_TOKEN = re.compile(rf"\w+|[{_VALUE},;:.?!(]")
_ENDS_OBJECT = frozenset(", ; : . ? ! (".split()) | frozenset(  # noqa: SIM905
    words("""from of in on at for to with without by under inside within about as and or but so then if when
    because since after before that which who where i we you it is was""")
)
_NO_THING = COMMON.union(terms("id number forever today tonight tomorrow anyway asap entire whole"))
_EDITS = frozenset(words("update edit modify patch"))


def objection(job: Job, made: Draft) -> str | None:
    """Why the call must not be planned. The reason never repeats the request, whose text may be secret."""
    route = made.route
    if not job.writes(route):
        return None
    profile = job.index.profiles[job.index.slot(route)]
    if _wonders(job, made, profile.action):
        return f"{route.id} writes, and the request only asks about that; word it as an order to run it"
    # A call that lacks an argument cannot run, and tells the caller what to add.
    complete = not (made.binding.missing(route) or made.binding.spare)
    if complete and profile.action is Action.UPDATE and (unset := _nothing_set(made)):
        return f"{route.id} would change nothing; give a value for one of: {some(unset)}"
    # A model that names the endpoint may know a synonym that its description lacks.
    if profile.action is Action.DELETE and route.id not in job.intent.preferred_endpoints:
        thing = _object(_without_values(job, made, made.span[0]), made, complete)
        if thing and not _is_known(thing, profile):
            return (
                f"{route.id} deletes something other than what the request names; "
                "if it is the right route, add that word to its aliases"
            )
    return None


def _without_values(job: Job, made: Draft, start: int, holding: str = "") -> str:
    """The request from `start` to the end of the call's part, with a mark for each value that was read."""
    text, pieces = job.request.query, []
    spans = [(s.start, s.end) for s in made.binding.sources.values() if s.start is not None and s.end]
    for first, last in sorted(spans):
        if start <= first < made.span[1] and holding in text[first:last]:
            pieces.append(text[start:first])
            start = last
    return f" {_VALUE} ".join([*pieces, text[start : made.span[1]]])


def _wonders(job: Job, made: Draft, action: Action) -> bool:
    """ "How do I delete it?" and "Should I merge it?", but not "Could you delete it?"."""
    start = max((end.end() for end in _SENTENCE_END.finditer(job.request.query, 0, made.span[0])), default=0)
    # The verb may be a value too, as "merge" is of a merge style; only dictated text is left out.
    sentences = _SENTENCE_END.split(_without_values(job, made, start, holding=" ").strip())
    for found in filter(None, map(_WONDERS.match, sentences)):
        asked = VERBS.get(found["verb"].lower())
        if asked in READS or action in READS:
            continue
        # With no known verb on either side, this may be a calculation that is sent by POST.
        changes = asked or action in (Action.CREATE, Action.UPDATE, Action.DELETE)
        if asked is action or (changes and len(sentences) == 1):
            return True
    return False


def _nothing_set(made: Draft) -> list[str]:
    """What an update could change, when it is only told which thing to change."""
    route, given = made.route, made.binding.values
    if route.endpoint.method != "PATCH" and _EDITS.isdisjoint(words(route.endpoint.name)):
        return []
    if route.endpoint.method:
        changes = [name for name, p in route.parameters.items() if p.location in ("body", "body_root")]
    else:
        changes = [name for name in route.parameters if words(name)[-1:] != ["id"]]
    return changes if given and given.keys().isdisjoint(changes) else []


def _object(text: str, made: Draft, complete: bool) -> str | None:
    """The term for what is to go: "color" in "remove the color from bike 2"."""
    tokens = _TOKEN.findall(text.lower())
    verb = next((at for at, word in enumerate(tokens) if VERBS.get(word) is Action.DELETE), None)
    if verb is None or not text.isascii():
        return None
    phrase = list(takewhile(lambda word: word not in _ENDS_OBJECT, tokens[verb + 1 :]))
    # A bare word may be the value that is missing, as in "remove bob"; "the README" is a kind of thing.
    if not complete and phrase[:1] != ["the"]:
        return None
    labels = {term for name in made.binding.values for term in terms(name)}
    for at in reversed(range(len(phrase))):
        word = phrase[at]
        if word.isalpha() and word not in STOP_WORDS and not word.endswith(("ly", "ed")):
            if stem(word) in labels and phrase[at + 1 : at + 2] == [_VALUE]:
                return None
            if stem(word) not in _NO_THING:
                return stem(word)
    return None


def _is_known(term: str, profile: Profile) -> bool:
    own = vocabulary(profile.route)
    known = own.summary.union(profile.subject, *profile.phrases)
    path = re.sub(r"\{[^{}]*\}", " ", profile.route.endpoint.path or "")
    return not known.union(terms(path)).isdisjoint((term, *RELATED.get(term, ())))
