"""A request as ranking sees it: its keys and their roles, its actions, and the kinds of value in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from itertools import repeat
from operator import itemgetter

from routebus.ranking import keys, shapes
from routebus.reading.clauses import actions_of
from routebus.reading.worded import OF_CALLER, Worded
from routebus.text.actions import VERBS, Action
from routebus.text.lexicon import COMMON, RELATED
from routebus.text.words import STOP_WORDS, is_plural, stem, terms, words
from routebus_contracts.analysis import Clause


class Role(IntEnum):
    """A key that comes up in several roles keeps the first of them in this order."""

    PLAIN = 0
    NAME = 1
    VERB = 2
    SHAPE = 3
    COMMON = 4
    VALUE = 5
    NUMBER = 6
    RELATED = 7
    PREFIX = 8
    PAIR = 9


_Entry = tuple[str, int]
_SHAPE_TERMS = {
    kind: stem(word)
    for kind, word in (
        (shapes.DATE, "date"),
        (shapes.TIME, "time"),
        (shapes.URL, "url"),
        (shapes.EMAIL, "email"),
        (shapes.PATH, "file"),
        (shapes.REPOSITORY, "repository"),
        (shapes.PHONE, "phone"),
    )
}
_WORD_KINDS = dict.fromkeys(words("one two three four five six seven eight nine ten twenty"), shapes.NUMBER)
_WORD_KINDS |= dict.fromkeys(
    words("tomorrow yesterday monday tuesday wednesday thursday friday saturday sunday"), shapes.DATE
)
_PARTICLES = frozenset(("in", "out", "up", "off", "on"))
_CALLER = frozenset(words("do did have am"))
_YES_OR_NO = frozenset(words("is are am was were do does did has have can check"))
_DIRECTORY = stem("directory")
_SELF = terms("current authenticated user whoami")
_COUNT = stem("count")
_LONGEST_TOKEN = 64


@dataclass(slots=True)
class Ask:
    """One clause, or a whole request. `own` is set when it speaks of the caller's own things.

    `plurals` are the terms of which it wants several; `foreign` means that it seems not to be English.
    """

    roles: dict[str, int]
    actions: frozenset[Action]
    kinds: int
    own: bool
    question: bool
    yes_or_no: bool
    plurals: set[str]
    foreign: bool


def ask_of(request: Worded, clause: Clause) -> Ask:
    entries: list[_Entry] = []
    said: list[str] = []
    spoken: list[str] = []
    sentence, kinds, own, at = request.sentence, 0, False, clause.first
    while at <= clause.last:
        token, value = sentence.tokens[at], request.values.get(at)
        if value and value.kind in shapes.KINDS:
            kinds |= _take_value(request.text(value), shapes.KINDS[value.kind], entries)
            at = value.last + 1
            continue
        reader = _cached if len(token.text) <= _LONGEST_TOKEN else _token
        token_words, token_terms, found, kind = reader(token.text, at == clause.first)
        if token.text in _PARTICLES and said:
            entries.append((stem(said[-1] + token.text), Role.PLAIN if said[-1] in VERBS else Role.RELATED))
        if token.lower in OF_CALLER:
            own = own or request.is_caller(at)
        elif token.lower == "i":
            own = own or sentence.lowers[at - 1] in _CALLER
        said += token_words
        spoken += token_terms
        entries += found
        kinds |= kind
        at += 1
    entries += zip(keys.pairs(spoken), repeat(Role.PAIR))
    entries += [] if spoken else [(key, Role.PLAIN) for key in keys.verbatim(said)]
    plurals = {stem(word) for word in said if word[-1] == "s" and is_plural(word)}
    if said[:3] == ["who", "am", "i"] or said[:1] == ["whoami"]:
        entries += [(term, Role.PLAIN) for term in _SELF]
        own = True
    elif "many" in said:
        # "How many stars" asks for a field such as `stars_count`, not for a list.
        entries += [(_COUNT, Role.RELATED), *((f"{term} {_COUNT}", Role.PAIR) for term in sorted(plurals))]
        plurals = set()
    elif said[:1] == ["who"] or "list" in said:
        plurals = set(spoken)
    yes_or_no = not _YES_OR_NO.isdisjoint(said[:1]) or "if" in said or "whether" in said
    roles, actions = _roles(entries), actions_of(clause)
    if clause.verb is not None and clause.mood == "order":
        verb = " ".join(words(sentence.lowers[clause.verb]))
        actions = actions if verb in VERBS else frozenset()
        if verb not in VERBS and roles.get(stem(verb)) == Role.PLAIN:
            roles[stem(verb)] = Role.VERB
    question = clause.mood == "question"
    return Ask(roles, actions, kinds, own, question, yes_or_no, plurals, request.is_foreign(clause))


def joined(asks: Sequence[Ask], concepts: Sequence[str]) -> Ask:
    """The whole request: its clauses, and the concepts that the caller or a model adds."""
    if len(asks) == 1 and not concepts:
        return asks[0]
    entries: list[_Entry] = [(term, Role.PLAIN) for concept in concepts for term in terms(concept)]
    kinds = 0
    for ask in asks:
        entries += ask.roles.items()
        kinds |= ask.kinds
    actions = frozenset().union(*(ask.actions for ask in asks))
    own, question = any(ask.own for ask in asks), any(ask.question for ask in asks)
    yes_or_no, plurals = any(ask.yes_or_no for ask in asks), set().union(*(ask.plurals for ask in asks))
    return Ask(
        _roles(entries), actions, kinds, own, question, yes_or_no, plurals, all(ask.foreign for ask in asks)
    )


def _roles(entries: list[_Entry]) -> dict[str, int]:
    entries.sort(key=itemgetter(1), reverse=True)
    return dict(entries)


def _take_value(text: str, kind: int, entries: list[_Entry]) -> int:
    """Words in a title or an address are passed on to the tool; they say little about which tool."""
    if kind in _SHAPE_TERMS:
        entries.append((_SHAPE_TERMS[kind], Role.SHAPE))
    if kind == shapes.PATH and "." not in text[-6:-1]:
        entries.append((_DIRECTORY, Role.SHAPE))
    if kind in (shapes.DATE, shapes.TIME):
        return kind
    held = terms(text)
    entries.extend((term, Role.NUMBER if term.isdigit() else Role.VALUE) for term in held)
    return kind | (shapes.NUMBER | shapes.ID) * (kind == shapes.TEXT and any(map(str.isdigit, held)))


def _token(token: str, opens: bool) -> tuple[list[str], list[str], list[_Entry], int]:
    """The words, terms, keys and kinds of value in one token."""
    said, kinds = words(token), 0
    spoken: list[str] = []
    entries: list[_Entry] = []
    is_name = token[0].isupper() and not opens
    for word in said:
        if word in STOP_WORDS:
            continue
        term = stem(word)
        spoken.append(term)
        kinds |= _WORD_KINDS.get(word, 0)
        if word.isdigit():
            role, kinds = Role.NUMBER, kinds | shapes.NUMBER | shapes.ID
        elif is_name:
            role = Role.NAME
        else:
            # "Merge" and "restart" say as much about the tool as a noun does.
            general = VERBS.get(word, Action.OTHER) is not Action.OTHER
            role = Role.VERB if general else Role.COMMON if term in COMMON else Role.PLAIN
        entries.append((term, role))
        if role in (Role.PLAIN, Role.VERB):
            entries += [(other, Role.RELATED) for other in RELATED.get(term, ())]
        if role in (Role.PLAIN, Role.NAME):
            entries += [(key, Role.PREFIX)] if (key := keys.prefix(term)) else []
    return said, spoken, entries, kinds


_cached = lru_cache(maxsize=8_192)(_token)
