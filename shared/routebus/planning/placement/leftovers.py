"""What no call serves. Courtesy, background, and words that only name the route are not left over."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from routebus.planning.placement.misgivings import misgivings
from routebus.planning.placement.sheet import Sheet
from routebus.planning.placement.wording import Wording
from routebus.reading.clauses import actions_of, counting
from routebus.reading.mentions import DENIALS
from routebus.text.actions import READS, Action
from routebus.text.lexicon import DESCRIPTIVE, EMPTY, EVERYDAY_VERBS, RANKING
from routebus.text.words import is_plural, stem, stem_set
from routebus_contracts.analysis import Clause, Mention
from routebus_contracts.plans import Unplaced, UnplacedKind

_KINDS: dict[str, UnplacedKind] = {
    "filter": "filter", "order": "order", "condition": "condition", "value": "value",
}  # fmt: skip
_SHOWING = stem_set(
    """grab bring dump explain summarize provide return use take go let help verify validate
    test review examine export output present report compare calculate compute identify determine
    confirm visit"""
)
_COUNTING = stem_set("count total number")
_SAYS_LITTLE = EVERYDAY_VERBS | EMPTY


@dataclass(slots=True)
class Leftover:
    """Tokens `first` to `last`. One that is not `firm` only counts against a route that is held strictly."""

    first: int
    last: int
    kind: UnplacedKind
    firm: bool


class Accounting:
    """`vouched` means that the caller or a model chose the route."""

    def __init__(self, sheet: Sheet, *, vouched: bool) -> None:
        self.sheet, self.resource, self.vouched = sheet, sheet.resource, vouched
        self.wording = Wording(sheet, vouched=vouched)

    def leftovers(self) -> list[Leftover]:
        sheet = self.sheet
        found = [each for clause in sheet.clauses for each in self._of_clause(clause)]
        for mention in self._mentions():
            clause = sheet.worded.clause_at[mention.last]
            idle = mention.role == "aside" or self._is_preamble(clause)
            if not (idle or self._is_forbidden_elsewhere(clause, mention)):
                found += self._of_mention(clause, mention)
        if self.resource.grounded:
            known = {at for each in found for at in range(each.first, each.last + 1)}
            found += [
                Leftover(a, b, kind, True) for a, b, kind in misgivings(sheet) if known.isdisjoint((a, b))
            ]
        return sorted(self._less_interpreted(found), key=lambda each: each.first)

    def _mentions(self) -> list[Mention]:
        """Only a value holds back a route that cannot be called, and it is compared with no other."""
        sheet, resource = self.sheet, self.resource
        if resource.grounded or resource.writes or resource.is_own or sheet.given:
            return sheet.mentions
        values = sheet.free.intersection(sheet.worded.value_at)
        return (
            [m for m in sheet.mentions if not values.isdisjoint(range(m.lead, m.last + 1))] if values else []
        )

    def _less_interpreted(self, found: list[Leftover]) -> list[Leftover]:
        """A model may turn a phrase into a value that the request does not spell out: one phrase for each."""
        binding = self.sheet.binding
        proposed = [
            binding.values[name] for name, source in binding.sources.items() if source.origin == "analyzer"
        ]
        if not proposed:
            return found
        interpreted = sum(str(value).lower() not in self.sheet.worded.query.lower() for value in proposed)
        phrases = [each for each in found if each.kind not in ("action", "condition")]
        joined = sum(not _goes_on(self.sheet, *pair) for pair in pairwise(phrases)) + 1
        return [each for each in found if each not in phrases] if interpreted >= joined else found

    def _is_preamble(self, clause: Clause) -> bool:
        """What is told before anything is asked, as "Just got paged"."""
        sheet = self.sheet
        asking = next((each for each in sheet.clauses if each.mood in ("order", "question")), None)
        if not asking or clause.last >= asking.first or clause.negated:
            return False
        if clause.mood != "fragment":
            return clause.mood == "statement"
        # A fragment that names one of the tool's things is a request of its own, or narrows the next.
        tokens = range(clause.first, clause.last + 1)
        named = any(not sheet.reads.family.keyed.isdisjoint(sheet.stems(at)) for at in tokens)
        narrows = any(sheet.word(at) in ("only", "if", "unless") for at in tokens)
        return not (named or narrows or (clause.verb in sheet.served and self.resource.changes))

    def _of_clause(self, clause: Clause) -> Iterator[Leftover]:
        sheet, resource = self.sheet, self.resource
        ordered = clause.mood == "order" or clause.verb in sheet.commands
        if ordered and clause.verb is not None and clause.verb in sheet.free - sheet.served:
            yield from self._of_verb(clause, clause.verb)
        yield from self._of_other_verbs(clause)
        if self._asks_something_else(clause) or self._is_foreign_order(clause):
            yield Leftover(clause.first, clause.last, "action", True)
        if sheet.word(clause.first) in ("who", "who's") and not self.wording.answers.tell_who(clause):
            yield Leftover(clause.first, clause.first, "thing", False)
        if "count" in clause.asks and not resource.changes and _COUNTING.isdisjoint(resource.own):
            tokens = counting(sheet.worded.sentence, clause.first, clause.last)
            if tokens[0] in sheet.free:
                yield Leftover(tokens[0], tokens[-1], "action", False)

    def _of_verb(self, clause: Clause, verb: int) -> Iterator[Leftover]:
        asked, said = actions_of(clause), stem(self.sheet.word(verb))
        if clause.negated and self._is_forbidden_elsewhere(clause, None):
            return
        if asked - set(READS) and (self.resource.grounded or self.resource.reads):
            yield Leftover(verb, verb, "negation" if clause.negated else "action", not self.vouched)
        elif not asked and not self._is_its_verb(said):
            self.sheet.weak.add(verb)
            known = (
                said in self.resource.leading or said in _SHOWING
                if self.resource.reads and self.resource.segments
                else said in _SAYS_LITTLE or said in self.wording.described
            )
            if not known and self.sheet.word(verb + 1) != "up":
                yield Leftover(
                    verb, verb, "action", self.resource.grounded and self.resource.reads and not self.vouched
                )

    def _is_its_verb(self, said: str) -> bool:
        """A read of a job's runs does not run the job."""
        if self.resource.reads and self.resource.segments:
            return said in self.resource.own - self.sheet.reads.family.keyed
        return said in self.wording.own

    def _of_other_verbs(self, clause: Clause) -> Iterator[Leftover]:
        """The first of "commit and push", and a verb that looks like a noun, as in "run job 7"."""
        sheet, resource, verb = self.sheet, self.resource, clause.verb
        if verb is None or not resource.grounded or self.vouched:
            return
        if len(clause.asks) > 1 and sheet.word(verb - 1) == "and" and clause.asks[0] not in ("list", "read"):
            said = {stem(sheet.word(at)) for at in (verb - 2, verb)}
            if not said <= resource.verbs and resource.changes:
                yield Leftover(verb - 2, verb, "action", True)
        elif (
            sheet.word(verb + 1) == "and"
            and actions_of(clause) - set(READS)
            and sheet.kind(verb + 2) == "word"
        ):
            if not {stem(sheet.word(at)) for at in (verb, verb + 2)} <= resource.own:
                yield Leftover(verb, verb + 2, "action", True)
        elif (
            clause.mood == "fragment"
            and resource.reads
            and resource.segments
            and verb not in sheet.spent | sheet.commands
        ):
            noun, word = sheet.stems(verb + 1), stem(sheet.word(verb))
            acts_on = any(
                not key.heads.isdisjoint(noun) and sheet.said_at.get(key.slot) == verb + 2
                for key in resource.keys
            )
            compound = (
                (word, *noun) in resource.pairs
                or (word in DESCRIPTIVE and word != "empti")
                or word in resource.records.words - set(resource.subject)
            )
            if acts_on and not (compound or word in _SHOWING | resource.leading):
                yield Leftover(verb, verb, "action", False)

    def _is_foreign_order(self, clause: Clause) -> bool:
        """A further order, of which no word has anything to do with the route."""
        sheet = self.sheet
        if clause is sheet.clauses[0] or clause.mood != "order" or clause.asks or clause.verb is None:
            return False
        tokens, known = range(clause.first, clause.last + 1), self.wording.own | self.wording.described
        related = any(at in sheet.spent or not known.isdisjoint(sheet.stems(at)) for at in tokens)
        return not (related or self.vouched or stem(sheet.word(clause.verb)) in _SAYS_LITTLE)

    def _asks_something_else(self, clause: Clause) -> bool:
        """A write answers no request to see something, and a read does not say whether to write."""
        sheet, resource = self.sheet, self.resource
        if not resource.grounded or self.vouched:
            return False
        if not resource.changes:
            return (
                clause.mood == "wonder"
                or self._wants_more(clause)
                or (clause is sheet.clauses[0] and self._acts_unasked())
            )
        if clause.verb is None or clause.verb in sheet.served or sheet.word(clause.verb) in ("find", "look"):
            return False
        reads = clause.mood == "order" and bool(clause.asks) and actions_of(clause) <= set(READS)
        tokens = range(clause.first, clause.last + 1)
        return reads and any(is_plural(sheet.word(at)) or at in sheet.spent for at in tokens)

    def _wants_more(self, clause: Clause) -> bool:
        """To need "a key named ci" is to want one made, and "what's in it" asks for a list."""
        said, resource = self.sheet.worded.sentence.lowers[clause.first : clause.last + 1], self.resource
        wished = any(one in ("need", "want") and two in ("a", "an") for one, two in pairwise(said))
        holds = (
            resource.lists or resource.records.open or any(f.kind == "list" for f in resource.records.fields)
        )
        contents = said[:2] == ["what's", "in"] or said[:3] in (["what", "is", "in"], ["what", "'s", "in"])
        return (wished and ("named" in said or "called" in said)) or (contents and not holds)

    def _acts_unasked(self) -> bool:
        """Some tools act on a GET, and say so only in its name."""
        deed = self.resource.deed
        return bool(deed) and not any(deed in self.sheet.stems(at) for at in self.sheet.positions)

    def _is_forbidden_elsewhere(self, clause: Clause, mention: Mention | None) -> bool:
        """As "without merging" is served by not calling the route that merges."""
        sheet, resource = self.sheet, self.resource
        at = clause.verb if clause.negated else mention.first if mention and mention.negated else None
        if at is None or not resource.changes or not (clause.negated or sheet.word(at).endswith("ing")):
            return False
        own = resource.own.union(resource.described, *(slot.words for slot in resource.settable))
        return stem(sheet.word(at)) in sheet.reads.family.verbs - own

    def _of_mention(self, clause: Clause, mention: Mention) -> Iterator[Leftover]:
        sheet, worded = self.sheet, self.sheet.worded
        tokens = [
            n for n in range(mention.lead, mention.last + 1) if n in sheet.free and not sheet.is_verb(n)
        ]
        if not tokens:
            return
        if mention.role == "condition" and self.resource.changes and not self._only_exists(mention):
            yield Leftover(mention.lead, mention.last, "condition", True)
            return
        left: dict[int, bool] = {}
        for at in tokens:
            if (value := worded.value_at.get(at)) is not None:
                firm = self.wording.of_value(value, at)
            else:
                firm = None if worded.is_foreign(clause) else self.wording.of_word(clause, mention, at)
            if firm is not None:
                left[at] = firm
        if left:
            first, last = min(left), max(left)
            first = min(first, next((at for at in tokens if at >= mention.first), mention.last))
            whole = mention.role != "thing" and sheet.free.issuperset(range(last, mention.last + 1))
            kind = self._kind(mention, list(left))
            yield Leftover(first, mention.last if whole else last, kind, any(left.values()))

    def _only_exists(self, mention: Mention) -> bool:
        words = self.sheet.worded.sentence.lowers[mention.first : mention.last + 1]
        creates = self.resource.action is Action.CREATE
        return words in (["exists"], ["present"]) and not (mention.negated or creates)

    def _kind(self, mention: Mention, left: list[int]) -> UnplacedKind:
        sheet = self.sheet
        if any(sheet.word(at) in DENIALS for at in left):
            return "negation"
        if any(sheet.word(at) in RANKING for at in left):
            return "order"
        if mention.role in _KINDS:
            return _KINDS[mention.role]
        if all(at in sheet.worded.value_at for at in left):
            return "value"
        modifies = left[-1] < mention.last and sheet.kind(mention.last) == "word" and mention.role == "thing"
        return "filter" if modifies else "thing"


def spans(sheet: Sheet, leftovers: list[Leftover]) -> list[Unplaced]:
    """Neighbours are joined, so that a refusal quotes whole phrases."""
    found: list[Leftover] = []
    for each in leftovers:
        last = each.last - (each.last > each.first and sheet.kind(each.last) == "mark")
        if found and _goes_on(sheet, found[-1], each):
            found[-1] = Leftover(found[-1].first, max(last, found[-1].last), found[-1].kind, True)
        else:
            found.append(Leftover(each.first, last, each.kind, each.firm))
    tokens = sheet.worded.tokens
    return [Unplaced(start=tokens[each.first][0], end=tokens[each.last][1], kind=each.kind) for each in found]


def _goes_on(sheet: Sheet, before: Leftover, after: Leftover) -> bool:
    near = after.first - before.last <= 3 and sheet.free.issuperset(range(before.last + 1, after.first))
    clauses = sheet.worded.clause_at
    alike = before.kind in (after.kind, "action", "condition")
    return near and alike and clauses[after.first] is clauses[before.last]
