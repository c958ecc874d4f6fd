"""One call being filled in: which tokens are still free, and what the others have become."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any

from routebus.arguments.extract import put
from routebus.arguments.slots import Slot
from routebus.catalog.routes import Route
from routebus.planning.placement.resources import Noun, Reads, Resource
from routebus.reading.mentions import DENIALS
from routebus.reading.worded import Worded
from routebus.text.lexicon import ASPECTS, COMMON, DESCRIPTIVE, STATES
from routebus.text.words import is_plural, stem
from routebus_contracts.analysis import Clause, Mention
from routebus_contracts.plans import ArgumentSource
from routebus_contracts.selections import Lookup, Select

_NO_ORDER = DESCRIPTIVE | COMMON


@dataclass(slots=True)
class Binding:
    """`spare` names the caller's arguments that have no place here; `refused`, the analyzer's."""

    values: dict[str, Any] = field(default_factory=dict)
    sources: dict[str, ArgumentSource] = field(default_factory=dict)
    lookups: list[Lookup] = field(default_factory=list)
    spare: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)

    def put(self, name: str, value: Any, source: ArgumentSource) -> None:
        self.values[name], self.sources[name] = value, source

    def missing(self, route: Route) -> list[str]:
        found = {*self.values, *(lookup.argument[0] for lookup in self.lookups if lookup.argument)}
        return [name for name in route.input_schema["required"] if name not in found]


@dataclass(frozen=True, slots=True)
class Known:
    """A thing that one call of a request identifies, for another call that speaks of it."""

    nouns: frozenset[str]
    value: Any
    source: ArgumentSource
    lookup: Lookup | None = None
    acted_on: bool = False
    made_by: Resource | None = None


@dataclass(slots=True)
class Sheet:
    """`positions` are the tokens that this call is to serve. One that is `spent` became a value or a test.

    Nothing but the lack of a better place accounts for a `weak` token.
    `doubt` adds up the guesses made. Of `several` things named together, this call is for number `pick`.
    Verbs are `served` or, where that would lose data, `refused`; the verb of a companion call is `implied`.
    `guessed` means that nothing but its position says what kind of thing is acted on. With `answers`, the
    request names a field of the answer; with `synonym`, it has another word for the things listed.
    `commands` are verbs that the reading took for nouns or adjectives.
    `counted` is the field of the answer whose members are to be counted.
    """

    worded: Worded
    resource: Resource
    reads: Reads
    positions: Sequence[int]
    binding: Binding
    now: datetime | None
    known: Sequence[Known] = ()
    pick: int = 0
    implied: bool = False
    several: int = 1
    free: set[int] = field(init=False)
    spent: set[int] = field(default_factory=set)
    given: frozenset[str] = field(init=False)
    filled: set[Slot] = field(default_factory=set)
    defaults: dict[Slot, Any] = field(default_factory=dict)
    select: Select = field(default_factory=Select)
    all: bool = False
    condition: Lookup | None = None
    reserved: set[Slot] = field(default_factory=set)
    said_at: dict[Slot, int] = field(default_factory=dict)
    served: set[int] = field(default_factory=set)
    refused: set[int] = field(default_factory=set)
    weak: set[int] = field(default_factory=set)
    doubt: float = 0.0
    guessed: bool = False
    answers: bool = False
    synonym: bool = False
    counted: str = ""
    clauses: list[Clause] = field(init=False)
    mentions: list[Mention] = field(init=False)
    orders: list[tuple[Clause, int]] = field(init=False)
    commands: set[int] = field(init=False)
    # A token's own, by its position. Placing asks hundreds of times, so these are the lists' own methods.
    word: Callable[[int], str] = field(init=False)
    stems: Callable[[int], tuple[str, ...]] = field(init=False)
    kind: Callable[[int], str] = field(init=False)
    role: Callable[[int], str] = field(init=False)
    is_verb: Callable[[int], bool] = field(init=False)

    def __post_init__(self) -> None:
        stems, kinds, roles = self.worded.columns
        self.word, self.stems = self.worded.sentence.lowers.__getitem__, stems.__getitem__
        self.kind, self.role = kinds.__getitem__, roles.__getitem__
        self.free, self.given = set(self.positions), frozenset(self.binding.values)
        self.clauses = [
            c for c in self.worded.clauses if not self.free.isdisjoint(range(c.first, c.last + 1))
        ]
        self.mentions = [mention for mention in self.worded.mentions if mention.last in self.free]
        asking = (c for c in self.clauses if c.mood in ("order", "fragment") and not c.negated)
        self.orders = [(c, c.verb) for c in asking if c.verb is not None and c.verb in self.free]
        self.commands = {at for c, at in self.orders if c.mood == "fragment" and self._commands(at)}
        self.is_verb = self.worded.verbs.union(self.commands).__contains__

    def _commands(self, at: int) -> bool:
        """Only the tool can tell that "duplicate job 7" is an order, and that "job run 7" is not."""
        family, word, last = self.reads.family, self.word(at), at + 1
        if (
            not self.resource.segments
            or self.kind(last) != "word"
            or word in STATES
            or stem(word) in _NO_ORDER
        ):
            return False
        compound = (stem(word), *self.stems(last)[-1:]) in family.compounds
        while last < at + 4 and (*self.stems(last), *self.stems(last + 1)) in family.phrases:
            last += 1
        if compound or family.keyed.isdisjoint(self.stems(last)[-1:]) or is_plural(self.word(last)):
            return False
        named = self.kind(last + 1) in ("literal", "quoted", "word") and self.word(last + 1) not in ASPECTS
        return named and family.nouns.isdisjoint(self.stems(last + 1))

    def is_ordered(self, at: int) -> bool:
        """Whether the token is outside any clause that forbids a change, or only wonders about one."""
        clause = self.worded.clause_at[at]
        return clause.mood != "wonder" and not (clause.negated and clause.verb is not None)

    def take(self, first: int, last: int | None = None, *, spent: bool = True) -> None:
        taken = range(first, (first if last is None else last) + 1)
        self.free.difference_update(taken)
        self.spent.update(taken if spent else ())

    def denial(self, at: int) -> list[int]:
        """The tokens that deny what begins at `at`: none if nothing does, `at` itself if they are used."""
        mention = self.worded.mention_at.get(at)
        if not (mention and mention.negated) or any(n in self.spent for n in range(mention.first, at)):
            return []
        return [n for n in range(mention.lead, at) if self.word(n) in DENIALS] or [at]

    def find(self, nouns: Iterable[Noun]) -> Iterator[tuple[int, int]]:
        """Free tokens that say one of `nouns`, or its last word."""
        heads, joined, endings = _spellings(tuple(nouns))
        compounds = self.worded.compounds
        for at in self.positions:
            said = self.stems(at)
            if not (said and (said[-1] in endings or compounds[at] in joined)):
                continue
            if at not in self.free or self.is_verb(at) or self.role(at) in ("", "condition"):
                continue
            noun = heads.get(said[-1], ())
            if at - 1 in self.free and compounds[at] in joined:
                yield at - 1, at  # a path writes "access keys" as one word
                continue
            if (noun and set(said) <= set(noun)) or (len(said) == 1 and said[0] in joined):
                first = at
                while (
                    first - 1 in self.free
                    and self.stems(first - 1)
                    and set(self.stems(first - 1)) <= set(noun[:-1])
                ):
                    first -= 1
                yield first, at

    def says(self, nouns: Iterable[Noun]) -> bool:
        return any(self.find(nouns))

    def names(self, mention: Mention, nouns: Collection[str]) -> bool:
        """Whether the phrase has one of these nouns, other than as a value."""
        tokens = (at for at in range(mention.first, mention.last + 1) if at not in self.spent)
        return any(word in nouns for at in tokens for word in self.stems(at)[-1:])

    def object_of(self, clause: Clause) -> Mention | None:
        things = (m for m in self.mentions if clause.first <= m.first <= clause.last and m.role == "thing")
        return next(
            (m for m in things if m.first < m.last or self.word(m.first) not in ("it", "them", "me")), None
        )

    def is_set(self, slot: Slot) -> bool:
        return slot in self.filled or (slot.path[0] in self.given and not slot.parents)

    def put(self, slot: Slot, value: Any, first: int, last: int) -> None:
        """The tokens are served even if the caller or a model gave the value, which then stands."""
        self.take(first, last)
        start, end = self.worded.span(first, last)
        quoted = first == last and self.kind(first) == "quoted"
        self.set(slot, value, ArgumentSource(origin="request", start=start + quoted, end=end - quoted))

    def set(self, slot: Slot, value: Any, source: ArgumentSource) -> None:
        self.filled.add(slot)
        if source.start is not None and source.end is not None:
            self.said_at[slot] = self.worded.sentence.positions(source.start, source.end).start
        if (name := slot.path[0]) in self.given:
            return
        put(self.binding.values, slot.path, value)
        if slot.parents and (earlier := self.binding.sources.get(name)):
            cuts = [cut for each in (earlier, source) for cut in (each.start, each.end) if cut is not None]
            source = ArgumentSource(
                origin="request", start=min(cuts, default=None), end=max(cuts, default=None)
            )
        self.binding.sources[name] = source

    def look_up(self, slot: Slot, lookup: Lookup) -> None:
        self.filled.add(slot)
        if slot.path[0] not in self.given:
            self.binding.lookups.append(lookup.model_copy(update={"argument": list(slot.path)}))

    def widen(self, read: Resource, needed: bool = True) -> None:
        """A test may be for records that the tool hides unless asked, as merged ones are not open."""
        if needed:
            self.defaults |= read.unhiding


@lru_cache(maxsize=4_096)
def _spellings(nouns: tuple[Noun, ...]) -> tuple[dict[str, Noun], set[str], set[str]]:
    """The nouns by their last words; each written as one word; and all that their last token may be."""
    heads = {noun[-1]: noun for noun in sorted(nouns, key=len)}
    joined = {"".join(noun) for noun in heads.values()}
    return heads, joined, joined.union(heads)
