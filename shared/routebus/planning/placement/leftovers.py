"""What no call serves. Courtesy, background, and words that only name the route are not left over."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from routebus.arguments.places import is_place
from routebus.planning.placement.records import core
from routebus.planning.placement.references import is_person, wants_id
from routebus.planning.placement.sheet import Sheet
from routebus.planning.placement.verbs import object_of, says_subject
from routebus.ranking.documents import YES_OR_NO
from routebus.reading.clauses import actions_of, counting
from routebus.reading.mentions import DENIALS
from routebus.text.actions import READS, Action
from routebus.text.grammar import NAMING, PREPOSITIONS
from routebus.text.lexicon import COMMON, DESCRIPTIVE, EVERYDAY_VERBS, MANNER, PEOPLE, RELATED, SAME_FIELD
from routebus.text.units import UNITS
from routebus.text.words import is_plural, stem, stem_set, stems, word_set
from routebus_contracts.analysis import Clause, Mention, Typed
from routebus_contracts.plans import Unplaced, UnplacedKind

_RANKING = word_set("last first latest newest oldest earliest most least best worst top recent recently")
_NARROWING = word_set("other next new never few same own")
_EMPTY = COMMON | stem_set(
    """list entry item record object resource id number value thing stuff exist existing configured defined
    registered stored saved server system instance api service tool account result content info overview
    summary metadata belong associated contain full complete whole entire single call pull grab dump rid
    total count everyone everybody anybody anyone got left current identifier ones returning installed
    calling authenticated successfully"""
)
_KINDS: dict[str, UnplacedKind] = {
    "filter": "filter",
    "order": "order",
    "condition": "condition",
    "value": "value",
}
_CREATING = stem_set(
    "create open author write wrote file submit post report make made start add send sent own"
)


@dataclass(frozen=True, slots=True)
class Leftover:
    """Tokens `first` to `last`. One that is not `firm` only counts against a route that is held strictly."""

    first: int
    last: int
    kind: UnplacedKind
    firm: bool


class Accounting:
    """`vouched` means that the caller or a model chose the route, and may know a word that it lacks."""

    def __init__(self, sheet: Sheet, *, vouched: bool) -> None:
        self.sheet, self.resource, self.vouched = sheet, sheet.resource, vouched

    def leftovers(self) -> list[Leftover]:
        sheet = self.sheet
        found = [each for clause in sheet.clauses for each in self._of_clause(clause)]
        for mention in sheet.mentions:
            clause = sheet.worded.clause_at[mention.last]
            if (
                mention.role != "aside"
                and not self._is_preamble(clause)
                and not self._is_forbidden_elsewhere(clause, mention)
            ):
                found += self._of_mention(clause, mention)
        return sorted(found, key=lambda each: each.first)

    @cached_property
    def _own(self) -> frozenset[str]:
        """The words of the route, and of the parameters that got a value."""
        said = set(self.resource.own).union(*(noun for key in self.resource.keys for noun in key.nouns))
        for slot in self.sheet.filled:
            said.update(
                slot.words, stems(" ".join(slot.path)), *(SAME_FIELD.get(word, ()) for word in slot.words)
            )
        return frozenset(said)

    @cached_property
    def _described(self) -> frozenset[str]:
        return self.resource.described.union(*(stems(slot.description) for slot in self.sheet.filled))

    @cached_property
    def _values(self) -> frozenset[str]:
        """A value that is said twice is placed once."""
        sheet = self.sheet
        defaults = (
            str(slot.schema["default"]).lower()
            for slot in self.resource.form.slots
            if "default" in slot.schema and slot not in sheet.filled
        )
        return frozenset([*(sheet.word(at).strip("\"'`").lower() for at in sheet.spent), *defaults])

    def _is_preamble(self, clause: Clause) -> bool:
        """What is told before anything is asked: "Just got paged."."""
        asking = [each for each in self.sheet.clauses if each.mood in ("order", "question")]
        told = (
            clause.mood in ("statement", "fragment")
            and not clause.negated
            and not (clause.verb in self.sheet.served and self.resource.changes)
        )
        return told and bool(asking) and clause.last < asking[0].first and not self._says_what(clause)

    def _says_what(self, clause: Clause) -> bool:
        """A fragment that names one of the tool's things is a request of its own, or narrows the next."""
        tokens = range(clause.first, clause.last + 1)
        named = any(not self.sheet.reads.family.keyed.isdisjoint(self.sheet.stems(at)) for at in tokens)
        return clause.mood == "fragment" and (
            named or any(self.sheet.word(at) in ("only", "if", "unless") for at in tokens)
        )

    def _of_clause(self, clause: Clause) -> Iterator[Leftover]:
        sheet, verb = self.sheet, clause.verb
        asked = actions_of(clause)
        if clause.mood == "order" and verb in sheet.free and verb is not None and verb not in sheet.served:
            changing = bool(asked - set(READS))
            if not (clause.negated and self._is_forbidden_elsewhere(clause, None)):
                if changing and (self.resource.grounded or self.resource.reads):
                    yield Leftover(verb, verb, "negation" if clause.negated else "action", not self.vouched)
                elif not asked and stem(sheet.word(verb)) not in self._own | self._described | EVERYDAY_VERBS:
                    yield Leftover(verb, verb, "action", False)
        if self._asks_something_else(clause) or self._is_foreign_order(clause):
            yield Leftover(clause.first, clause.last, "action", True)
        if sheet.word(clause.first) in ("who", "who's") and not self._tells_who(clause):
            yield Leftover(clause.first, clause.first, "thing", False)
        if "count" in clause.asks and not self.resource.changes:
            tokens = counting(sheet.worded.sentence, clause.first, clause.last)
            if tokens[0] in sheet.free and not stem_set("count total number") & self.resource.own:
                yield Leftover(tokens[0], tokens[-1], "action", False)

    def _is_foreign_order(self, clause: Clause) -> bool:
        """A further order, of which no word has anything to do with the route."""
        tokens, known = range(clause.first, clause.last + 1), self._own | self._described
        related = any(at in self.sheet.spent or not known.isdisjoint(self.sheet.stems(at)) for at in tokens)
        unknown = clause.mood == "order" and not clause.asks and clause.verb is not None
        unknown = unknown and stem(self.sheet.word(clause.verb or 0)) not in EVERYDAY_VERBS | COMMON
        return unknown and clause is not self.sheet.clauses[0] and not (related or self.vouched)

    def _asks_something_else(self, clause: Clause) -> bool:
        """A write answers no request to see something, and a read does not say whether to write."""
        sheet, resource = self.sheet, self.resource
        if not resource.grounded or self.vouched or clause.verb in sheet.served:
            return False
        if not resource.changes:
            return clause.mood == "wonder"
        reads = (
            clause.mood in ("order", "question") and bool(clause.asks) and actions_of(clause) <= set(READS)
        )
        things = (
            at
            for at in range(clause.first, clause.last + 1)
            if is_plural(sheet.word(at)) or at in sheet.spent
        )
        return (
            reads
            and clause.verb is not None
            and any(True for _ in things)
            and sheet.word(clause.verb) not in ("find", "look")
        )

    def _tells_who(self, clause: Clause) -> bool:
        resource, records = self.resource, self.resource.records
        if resource.lists:
            return says_subject(self.sheet)
        if resource.marks & YES_OR_NO:
            return False
        said = {word for at in range(clause.first, clause.last + 1) for word in self.sheet.stems(at)}
        fields = said - set(resource.subject) - {head for key in resource.keys for head in key.heads}
        people = resource.returns_people and not (resource.keys and resource.target is None)
        return (
            people
            or not fields.isdisjoint(
                _CREATING.union(*(f.words for f in records.fields if f.kind not in ("number", "flag")))
            )
            or (records.open and bool(resource.target))
        )

    def _is_forbidden_elsewhere(self, clause: Clause, mention: Mention | None) -> bool:
        """ "Without merging" is served by not calling the route that merges."""
        sheet = self.sheet
        at = clause.verb if clause.negated else mention.first if mention and mention.negated else None
        if at is None or not (clause.negated or sheet.word(at).endswith("ing")) or not self.resource.changes:
            return False
        said = stem(sheet.word(at))
        return (
            said in sheet.reads.family.verbs
            and said
            not in self.resource.own
            | self.resource.described
            | {w for s in self.resource.settable for w in s.words}
        )

    def _of_mention(self, clause: Clause, mention: Mention) -> Iterator[Leftover]:
        sheet, foreign = self.sheet, self.sheet.worded.is_foreign(clause)
        tokens = [
            at for at in range(mention.lead, mention.last + 1) if at in sheet.free and not sheet.is_verb(at)
        ]
        left: list[tuple[int, bool]] = []
        for at in tokens:
            if (value := sheet.worded.value_at.get(at)) is not None:
                firm = self._value_matters(value, at)
            elif foreign:
                firm = None
            else:
                firm = self._word_matters(clause, mention, at)
            if firm is not None:
                left.append((at, firm))
        if (
            mention.role == "condition"
            and self.resource.changes
            and tokens
            and not self._only_exists(mention)
        ):
            yield Leftover(mention.lead, mention.last, "condition", True)
        elif left:
            denied = any(sheet.word(at) in DENIALS for at, _ in left)
            first = min(left[0][0], next((at for at in tokens if at >= mention.first), mention.last))
            last = (
                mention.last
                if all(n in sheet.free for n in range(left[-1][0], mention.last + 1))
                and mention.role != "thing"
                else left[-1][0]
            )
            yield Leftover(
                first,
                last,
                "negation" if denied else self._kind(mention, left),
                any(firm for _, firm in left),
            )

    def _only_exists(self, mention: Mention) -> bool:
        words = self.sheet.worded.sentence.lowers[mention.first : mention.last + 1]
        return (
            words in (["exists"], ["present"])
            and not mention.negated
            and self.resource.action is not Action.CREATE
        )

    def _kind(self, mention: Mention, left: list[tuple[int, bool]]) -> UnplacedKind:
        sheet = self.sheet
        if any(sheet.word(at) in _RANKING for at, _ in left):
            return "order"
        if mention.role in _KINDS:
            return _KINDS[mention.role]
        if all(at in sheet.worded.value_at for at, _ in left):
            return "value"
        modifies = (
            left[-1][0] < mention.last and sheet.kind(mention.last) == "word" and mention.role == "thing"
        )
        return "filter" if modifies else "thing"

    def _value_matters(self, value: Typed, at: int) -> bool | None:
        """None if it is not left over, and otherwise whether that is firm."""
        sheet, text = self.sheet, self.sheet.word(at).strip("\"'`").lower()
        if (
            value.kind == "anchor"
            or text in self._values
            or (sheet.kind(at) in ("mark", "filler") and value.last > value.first)
        ):
            return None
        if any(n in sheet.spent for n in range(value.first, value.last + 1)) and value.kind != "title":
            return None
        said = set(stems(text))
        if (
            sheet.kind(at) != "quoted"
            and value.kind != "number"
            and said
            and said <= self._own | self._described
        ):
            return None
        if value.kind == "spelled":
            return None if text in ("one", "a") or self._is_limit(at) else False
        return value.kind not in ("relative", "title") or self.resource.changes

    def _word_matters(self, clause: Clause, mention: Mention, at: int) -> bool | None:
        sheet, resource, word = self.sheet, self.resource, self.sheet.word(at)
        if word in DENIALS:
            excluded = any(slot.excludes for slot in sheet.filled)
            return (
                None
                if excluded
                or clause.negated
                or set(stems(word)) <= self._own
                or sheet.word(at + 1) in ("more", "longer")
                else False
            )
        if word == "or":
            return (
                False if at - 1 in sheet.spent and mention.first in sheet.spent and resource.lists else None
            )
        leads = at < mention.first
        if sheet.kind(at) == "mark" or word in NAMING or (leads and not word.endswith("ed")):
            return None
        said = set(stems(word))
        if self._is_limit(at) or self._starts_at_the_top(mention) or self._says_where_that_is(mention):
            return None
        if (
            word in _RANKING
            and resource.keys
            and not resource.lists
            and not said <= self._own | resource.records.words | self._described
            and word not in MANNER
        ):
            return False
        if word in _RANKING and resource.lists and not said <= resource.own:
            return False if resource.records.fields else None
        if sheet.worded.is_caller(at):
            return False if self._is_anyones(at) else None
        if word in MANNER or (sheet.kind(at) == "filler" and word not in _NARROWING):
            return None
        if word in UNITS and at - 1 in sheet.spent:
            return None
        is_object = (
            resource.action is Action.DELETE and resource.writes and mention is object_of(sheet, clause)
        )
        if is_object:
            return self._object_matters(said, at)
        if self._is_wanted_instead(clause, mention, at):
            return False
        if (
            said <= self._own
            or word in self._values
            or self._is_doer(said)
            or self._is_described_by_value(mention, at)
        ):
            return None
        if said <= _EMPTY and not self._is_another_thing(at):
            return self._weakly(at, counts=False)
        if self._is_field(clause, mention, at, said):
            sheet.answers |= not resource.lists and not resource.records.open
            return None
        if self._only_links(mention, at):
            return self._weakly(at, counts=False)
        if self._is_another_thing(at) or (resource.lists and at < mention.last and mention.role == "thing"):
            return False
        heads = at == mention.last and mention.role == "thing"
        if said <= self._described or (
            heads and any(o in self._own for each in said for o in RELATED.get(each, ()))
        ):
            return self._weakly(at, counts=False)
        lead = sheet.worded.sentence.lowers[mention.lead : mention.first]
        purpose = lead[-2:] in (["for", "a"], ["for", "an"]) and not resource.changes
        # "does it point to", once the field is named
        phrasing = sheet.answers and clause.mood == "question" and at == mention.last > mention.first
        if self.vouched or purpose or phrasing:
            return None
        return self._weakly(at, counts=True) if self._only_labels(mention, at) else False

    def _weakly(self, at: int, *, counts: bool) -> bool | None:
        self.sheet.weak.add(at)
        self.sheet.doubt += counts
        return None

    def _is_doer(self, said: set[str]) -> bool:
        """Those who watch a thing are its watchers."""
        resource = self.resource
        own = resource.returns.union(resource.subject) if resource.lists and resource.returns_people else ()
        return any(len(word) > 3 and each.startswith(word) for word in said for each in own)

    def _is_described_by_value(self, mention: Mention, at: int) -> bool:
        """In "the message with timestamp 7", what the parameter is for says what the noun does."""
        sheet, following = self.sheet, self.sheet.worded.mention_at.get(mention.last + 1)
        last = following.last if following and sheet.word(following.lead) == "with" else mention.last
        slots = [slot for slot, n in sheet.said_at.items() if at < n <= last and not slot.halved]
        said = set(sheet.stems(at))
        if any(
            said
            <= set(stems(slot.description)).union(
                *(sheet.reads.family.other_words.get(w, ()) for w in slot.words)
            )
            for slot in slots
        ):
            return bool(said)
        # An id settles which thing is meant, whatever else is said of it.
        return (
            at < mention.last
            and said <= DESCRIPTIVE
            and any(map(wants_id, slots))
            and not self.resource.lists
        )

    def _only_links(self, mention: Mention, at: int) -> bool:
        """A participle that leads to a placed value with a label of its own: "starting from cursor X"."""
        sheet, word = self.sheet, self.sheet.word(at)
        if (
            not word.endswith(("ing", "ed"))
            or not self.resource.labels.isdisjoint(sheet.stems(at))
            or mention.negated
        ):
            return False
        target = mention if at < mention.first else sheet.worded.mention_at.get(at + 1)
        if (
            not target
            or (target is mention and at >= mention.first)
            or sheet.word(at + 1) not in PREPOSITIONS - {"by"}
        ):
            return False
        if self._starts_at_the_top(target):
            return True
        changes_state = (
            self.resource.changes and stem(word) in sheet.reads.family.verbs - self._own - self._described
        )
        placed = [(slot, n) for slot, n in sheet.said_at.items() if target.first < n <= target.last + 3]
        return not changes_state and any(
            sheet.kind(n) != "word" and not is_person(slot) and slot.kind not in ("date", "datetime")
            for slot, n in placed
        )

    def _says_where_that_is(self, mention: Mention) -> bool:
        """The "Japan" of "Tokyo, Japan"."""
        sheet = self.sheet
        placed = (
            any(slot.kind in ("place", "zone") for slot in sheet.filled) and mention.lead - 1 in sheet.spent
        )
        listed = sheet.word(mention.last + 1) in ("and", "or", ",")
        return (
            placed
            and sheet.word(mention.first - 1) == ","
            and is_place(sheet.worded.text(mention))
            and not listed
        )

    def _starts_at_the_top(self, mention: Mention) -> bool:
        """A list starts from its beginning unasked."""
        words = self.sheet.worded.sentence.lowers[mention.first : mention.last + 1]
        return not self.resource.changes and words in (["beginning"], ["first", "page"])

    def _is_wanted_instead(self, clause: Clause, mention: Mention, at: int) -> bool:
        """A route's name may mention other things than it returns: its issues' labels are not issues."""
        sheet, resource = self.sheet, self.resource
        said, target = sheet.stems(at)[-1:], resource.target
        if resource.changes or not (
            said and is_plural(sheet.word(at)) and mention is object_of(sheet, clause)
        ):
            return False
        if said == resource.subject[-1:]:
            named = target is not None and sheet.said_at.get(target.slot) in (at + 1, at + 2)
            return not (resource.lists or named) and target is not None and sheet.several == 1
        keyed = said[0] in sheet.reads.family.keyed
        if not resource.lists:
            fields = [each for each in resource.records.fields if core(each.words) == set(said)]
            held = any(each.kind in ("list", "object", "map") for each in fields)
            return not held and (keyed or any(each.kind == "flag" for each in fields))
        named = any(
            sheet.stems(n)[-1:] == resource.subject[-1:] for n in range(mention.first, mention.last + 1)
        )
        return (
            keyed
            and not named
            and (any(said[0] in key.heads for key in resource.keys) or said[0] not in resource.returns)
        )

    def _object_matters(self, said: set[str], at: int) -> bool | None:
        """What goes must be the route's thing: "the owner" of a repository is not the repository."""
        resource, target = self.resource, self.resource.target
        parents = {word for key in resource.keys if key is not target for word in key.heads}
        last = at == self.sheet.worded.mention_at[at].last
        known = (resource.own | {w for key in resource.keys for noun in key.nouns for w in noun}) - (
            parents - set(resource.subject) if last else set()
        )
        labels = (
            self._own
            if at + 1 in self.sheet.spent or self.sheet.word(at + 1) in ("with", "named", "called")
            else set()
        )
        if said <= known | _EMPTY | labels or any(o in known for word in said for o in RELATED.get(word, ())):
            return None
        return None if self.vouched and not self._is_another_thing(at) else True

    def _is_limit(self, at: int) -> bool:
        """ "The first 20" by the tool's own parameter."""
        return self.sheet.word(at) in ("first", "top") and at + 1 in self.sheet.spent

    def _is_anyones(self, at: int) -> bool:
        """Whether "my" would have to narrow a list that holds other people's records too."""
        resource = self.resource
        if resource.is_own or (not resource.lists and self.sheet.word(at) == "my"):
            return False
        people = any(not PEOPLE.isdisjoint(f.words) or "assign" in f.words for f in resource.records.fields)
        mention = self.sheet.worded.mention_at[at]
        return (people and mention.role == "thing") or self.sheet.word(at) != "my"

    def _is_another_thing(self, at: int) -> bool:
        said = self.sheet.stems(at)
        return (
            len(said) == 1
            and said[0] in self.sheet.reads.family.nouns
            and said[0] not in self._own
            and (said[0] not in _EMPTY or said[0] in self.sheet.reads.family.keyed)
        )

    def _only_labels(self, mention: Mention, at: int) -> bool:
        """An unknown word that introduces a value which found its place, as "located" in "located at URL"."""
        sheet = self.sheet
        if not set(sheet.stems(at)).isdisjoint(self.resource.labels) and (
            self.resource.lists or at >= mention.first
        ):
            return False
        if sheet.stems(at - 1)[-1:] == self.resource.subject[-1:] and at > mention.first:
            return False
        following, last = sheet.worded.mention_at.get(mention.last + 1), mention.last
        if following and sheet.word(following.lead) in ("of", ":", "=", "is", "as"):
            last = following.first
        elif (
            following
            and sheet.word(following.lead) == "with"
            and sheet.word(following.first) in ("id", "ids", "gid", "name")
        ):
            last = following.last
        tokens = range(at + 1, last + 1)
        said = {sheet.said_at[slot] for slot in sheet.filled if slot in sheet.said_at and not slot.halved}
        return (
            any(n in said and (sheet.kind(n) in ("quoted", "literal")) for n in tokens)
            and not sheet.worded.sentence.tokens[at].text.istitle()
        )

    def _names_a_field(self, at: int, said: set[str]) -> bool:
        """At least half of a field's name must be said, and a plural is no single flag."""
        sheet, resource = self.sheet, self.resource
        spoken = {word for n in sheet.positions for word in sheet.stems(n)}
        several = is_plural(sheet.word(at)) and not resource.lists
        return any(
            said <= each.words and 2 * len(core(each.words) & spoken) >= len(core(each.words))
            for each in resource.records.fields
            if not (several and each.kind == "flag")
        )

    def _is_field(self, clause: Clause, mention: Mention, at: int, said: set[str]) -> bool:
        """Whether the word asks for a part of the answer."""
        sheet, resource, records = self.sheet, self.resource, self.resource.records
        if resource.changes:
            return False
        asks_who = "who" in sheet.worded.sentence.lowers[clause.first : at] and said <= _CREATING
        known = (
            self._names_a_field(at, said)
            or any(o in records.words for w in said for o in SAME_FIELD.get(w, ()))
            or asks_who
        )
        if resource.lists:
            lead, after = sheet.word(mention.lead), sheet.word(mention.last + 1)
            wanted = (mention.role == "thing" and after in ("of", "and", ",", "does", "do")) or sheet.word(
                mention.first
            ) == "their"
            trailing = at == mention.last and sheet.stems(at - 1)[-1:] == resource.subject[-1:]
            return (
                known
                and not mention.negated
                and (
                    wanted
                    or trailing
                    or lead in ("who", "when")
                    or (lead == "and" and is_plural(sheet.word(at)))
                )
            )
        if self._is_another_thing(at):
            kinds = (
                ("list", "object", "map")
                if is_plural(sheet.word(at))
                else ("list", "object", "map", "text", "flag", "number")
            )
            whole = [f for f in records.fields if f.kind in kinds and said <= f.words]
            return any(
                core(f.words) <= {w for n in range(mention.first, mention.last + 1) for w in sheet.stems(n)}
                for f in whole
            )
        return known or (
            records.open
            and clause.mood == "question"
            and bool(resource.route.input_schema["required"])
            and not sheet.binding.missing(resource.route)
            and not sheet.worded.sentence.tokens[at].capitalised
        )


def spans(sheet: Sheet, leftovers: list[Leftover]) -> list[Unplaced]:
    """Neighbours are joined, so that a refusal quotes whole phrases."""
    found: list[Leftover] = []
    for each in leftovers:
        if each.last > each.first and sheet.kind(each.last) == "mark":
            each = replace(each, last=each.last - 1)
        if (
            found
            and all(at in sheet.free for at in range(found[-1].last + 1, each.first))
            and each.first - found[-1].last <= 3
            and found[-1].kind in (each.kind, "action", "condition")
            and sheet.worded.clause_at[each.first] is sheet.worded.clause_at[found[-1].last]
        ):
            found[-1] = Leftover(found[-1].first, max(each.last, found[-1].last), found[-1].kind, True)
        else:
            found.append(each)
    return [
        Unplaced(start=sheet.worded.tokens[e.first][0], end=sheet.worded.tokens[e.last][1], kind=e.kind)
        for e in found
    ]
