"""Whether a word that became no value and no test still asks for something.

Each answer is None for a word that asks for nothing more, and otherwise says whether that is firm.
"""

from routebus.arguments.places import is_place
from routebus.base.cached import cached_property
from routebus.planning.placement.answers import Answers
from routebus.planning.placement.records import core
from routebus.planning.placement.references import is_person, wants_id
from routebus.planning.placement.sheet import Sheet
from routebus.reading.mentions import DENIALS, is_predicate
from routebus.text.actions import Action
from routebus.text.grammar import NAMING, PREPOSITIONS
from routebus.text.lexicon import (
    DESCRIPTIVE,
    EMPTY,
    EVERYDAY_VERBS,
    MANNER,
    PEOPLE,
    PRESENT,
    RANKING,
    RELATED,
    SAME_FIELD,
)
from routebus.text.units import UNITS
from routebus.text.words import stem, stems, word_set
from routebus_contracts.analysis import Clause, Mention, Typed

_NARROWING = word_set("other next new never few same own")
_LABEL_LINKS = word_set("of : = is as")


class Wording:
    """`vouched` means that the caller or a model chose the route, and may know another word for its thing."""

    def __init__(self, sheet: Sheet, *, vouched: bool) -> None:
        self.sheet, self.resource, self.vouched = sheet, sheet.resource, vouched
        self.answers = Answers(sheet)

    @cached_property
    def own(self) -> frozenset[str]:
        """The words of the route, and of the parameters that got a value."""
        said = set(self.resource.own).union(*(noun for key in self.resource.keys for noun in key.nouns))
        for slot in self.sheet.filled:
            said.update(slot.words, stems(" ".join(slot.path)))
            said.update(*(SAME_FIELD.get(word, ()) for word in slot.words))
        return frozenset(said)

    @cached_property
    def described(self) -> frozenset[str]:
        return self.resource.described.union(*(slot.explained for slot in self.sheet.filled))

    @cached_property
    def _values(self) -> frozenset[str]:
        """A value that is said twice is placed once, and a default needs no placing."""
        sheet = self.sheet
        unset = (slot for slot in self.resource.form.slots if slot not in sheet.filled)
        defaults = (str(slot.schema["default"]).lower() for slot in unset if "default" in slot.schema)
        return frozenset([*(sheet.word(at).strip("\"'`").lower() for at in sheet.spent), *defaults])

    def of_value(self, value: Typed, at: int) -> bool | None:
        sheet, text = self.sheet, self.sheet.word(at).strip("\"'`").lower()
        joins = sheet.kind(at) in ("mark", "filler") and value.last > value.first
        if value.kind == "anchor" or text in self._values or joins:
            return None
        if value.kind != "title" and not sheet.spent.isdisjoint(range(value.first, value.last + 1)):
            return None
        said = set(stems(text)) if sheet.kind(at) != "quoted" and value.kind != "number" else None
        if said and said <= self.own | self.described:
            return None
        if (
            sheet.kind(at) == "literal"
            and not any(map(str.isdecimal, text))
            and value.kind in ("name", "path")
        ):
            unit = at - 1 in sheet.spent and sheet.word(at - 1)[-1:].isdigit()
            if (
                unit
                or text in ("e.g", "i.e")
                or (said and 2 * len(said & self.own) > len(said) and not self.resource.grounded)
            ):
                return None
        if value.kind == "spelled":
            return None if text in ("one", "a") or self._is_limit(at) else False
        return value.kind not in ("relative", "title") or self.resource.changes

    def of_word(self, clause: Clause, mention: Mention, at: int) -> bool | None:
        sheet, word = self.sheet, self.sheet.word(at)
        if word in DENIALS:
            return None if self._is_harmless_denial(clause, at) else False
        if word in ("his", "her") and self.resource.is_own:
            return True
        if word == "or":
            either = at - 1 in sheet.spent and mention.first in sheet.spent
            return False if either and self.resource.lists else None
        if sheet.kind(at) == "mark" or word in NAMING or (at < mention.first and not word.endswith("ed")):
            return None
        if self._is_limit(at) or self._starts_at_the_top(mention) or self._says_where_that_is(mention):
            return None
        if word in RANKING and self._wants_an_order(word):
            return False
        if sheet.worded.is_caller(at):
            return False if self._is_anyones(at) else None
        if is_predicate(sheet.worded.sentence, at):
            return None if self.answers.is_field(clause, mention, at) else False
        if (
            word in MANNER
            or (word in PRESENT and not self.answers.is_state(at))
            or (sheet.kind(at) == "filler" and word not in _NARROWING)
        ):
            return None
        if word == "page" and sheet.word(at - 1) == "per" and any(slot.counts for slot in sheet.filled):
            return None
        if word in UNITS and at - 1 in sheet.spent:
            return None
        if (
            self.resource.action is Action.DELETE
            and self.resource.writes
            and mention is sheet.object_of(clause)
        ):
            return self._of_what_goes(at)
        return self._of_content(clause, mention, at)

    def _of_content(self, clause: Clause, mention: Mention, at: int) -> bool | None:
        sheet, resource, word = self.sheet, self.resource, self.sheet.word(at)
        said = set(sheet.stems(at) or stems(word))
        if self.answers.is_wanted_instead(clause, mention, at) or self._names_unset_flag(said):
            return False
        if (
            said <= self.own
            or self.own.issuperset(stems(word))
            or word in self._values
            or self._is_doer(said)
            or self._is_explained(mention, at)
        ):
            return None
        other = self._is_another_thing(at)
        ours = sheet.word(at - 1) in ("current", "this") and at == mention.last and mention.role == "place"
        if (said <= EMPTY and not other and sheet.word(at - 1) != "by") or (
            ours and not resource.changes and said.isdisjoint(sheet.reads.family.keyed)
        ):
            return self._weakly(at)
        if self.answers.is_field(clause, mention, at, other=other):
            return None
        if self._only_links(mention, at) or self._only_describes(mention, at):
            return self._weakly(at)
        if other or (resource.lists and at < mention.last and mention.role == "thing"):
            return False
        if sheet.word(at + 1) in ("and", "or") and at + 2 in sheet.spent and sheet.kind(at + 2) == "word":
            return False  # one of "public and private" is a value, so the other is one too
        heads = at == mention.last and mention.role == "thing"
        if said <= self.described | sheet.reads.family.title or (heads and self._is_related(said, self.own)):
            return self._weakly(at)
        if (self.vouched and heads and mention is sheet.object_of(clause)) or self._is_phrasing(
            clause, mention, at
        ):
            return None
        if self._only_labels(mention, at) or self.answers.may_be_field(clause, at):
            sheet.doubt += 1
            return self._weakly(at)
        return False

    def _weakly(self, at: int) -> bool | None:
        self.sheet.weak.add(at)
        return None

    @staticmethod
    def _is_related(said: set[str], known: frozenset[str]) -> bool:
        return any(other in known for word in said for other in RELATED.get(word, ()))

    def _is_harmless_denial(self, clause: Clause, at: int) -> bool:
        sheet = self.sheet
        served = any(slot.excludes for slot in sheet.filled) or set(stems(sheet.word(at))) <= self.own
        return served or clause.negated or sheet.word(at + 1) in ("more", "longer")

    def _wants_an_order(self, word: str) -> bool:
        resource, said = self.resource, set(stems(word))
        if resource.lists:
            return (
                resource.grounded
                and not said <= resource.own
                and (bool(resource.records.fields) or word not in MANNER)
            )
        known = self.own | resource.records.words | self.described
        counted = any(slot.counts for slot in self.sheet.filled)
        return resource.grounded and word not in MANNER and not (counted or said <= known)

    def _is_limit(self, at: int) -> bool:
        """As in "the first 20", by the tool's own parameter."""
        return self.sheet.word(at) in ("first", "top") and at + 1 in self.sheet.spent

    def _starts_at_the_top(self, mention: Mention) -> bool:
        """A list starts from its beginning unasked."""
        words = self.sheet.worded.sentence.lowers[mention.first : mention.last + 1]
        return not self.resource.changes and words in (["beginning"], ["first", "page"])

    def _says_where_that_is(self, mention: Mention) -> bool:
        """The "Japan" of "Tokyo, Japan"."""
        sheet = self.sheet
        if sheet.word(mention.first - 1) != "," or sheet.word(mention.last + 1) in ("and", "or", ","):
            return False
        placed = mention.lead - 1 in sheet.spent and any(s.kind in ("place", "zone") for s in sheet.filled)
        return placed and is_place(sheet.worded.text(mention))

    def _is_anyones(self, at: int) -> bool:
        """Whether "my" would have to narrow a list that holds other people's records too."""
        resource, word = self.resource, self.sheet.word(at)
        if resource.is_own or (word == "my" and not resource.lists):
            return False
        people = not resource.records.words.isdisjoint({*PEOPLE, "assign"})
        return word != "my" or (people and self.sheet.role(at) == "thing")

    def _of_what_goes(self, at: int) -> bool | None:
        """What is deleted must be the route's thing: "the owner" of a repository is not the repository."""
        sheet, resource, said = self.sheet, self.resource, set(stems(self.sheet.word(at)))
        known = resource.own.union(*(noun for key in resource.keys for noun in key.nouns))
        if at == sheet.worded.mention_at[at].last:
            places = {head for key in resource.keys if key is not resource.target for head in key.heads}
            known -= places - set(resource.subject)
        labels = at + 1 in sheet.spent or sheet.word(at + 1) in ("with", "named", "called")
        if said <= known | (EMPTY - sheet.reads.family.keyed) | (
            self.own if labels else set()
        ) or self._is_related(said, known):
            return None
        return None if self.vouched and not self._is_another_thing(at) else True

    def _names_unset_flag(self, said: set[str]) -> bool:
        """A change's summary may mention a flag that the request wants set."""
        resource = self.resource
        if resource.action is not Action.UPDATE or said <= resource.naming:
            return False
        flags = (slot for slot in resource.settable if slot.type == "boolean" and not slot.deep)
        return any(core(slot.words) == said and not self.sheet.is_set(slot) for slot in flags)

    def _is_doer(self, said: set[str]) -> bool:
        """Those who watch a thing are its watchers."""
        resource = self.resource
        own = resource.returns.union(resource.subject) if resource.lists and resource.returns_people else ()
        return any(len(word) > 3 and each.startswith(word) for word in said for each in own)

    def _is_another_thing(self, at: int) -> bool:
        said, family = self.sheet.stems(at), self.sheet.reads.family
        if len(said) != 1 or said[0] not in family.nouns or said[0] in self.own:
            return False
        return said[0] not in EMPTY or (said[0] in family.keyed and not self.sheet.word(at).endswith("ed"))

    def _placed_after(self, mention: Mention, at: int) -> list[int]:
        """Where the values of this phrase, and of a "with" after it, begin."""
        sheet, following = self.sheet, self.sheet.worded.mention_at.get(mention.last + 1)
        last = following.last if following and sheet.word(following.lead) == "with" else mention.last
        return [n for slot, n in sheet.said_at.items() if at < n <= last and not slot.halved]

    def _is_explained(self, mention: Mention, at: int) -> bool:
        """In "the message with timestamp 7", what the parameter is for says what the noun does."""
        sheet, said, placed = self.sheet, set(self.sheet.stems(at)), self._placed_after(mention, at)
        other_words = sheet.reads.family.other_words
        return bool(said) and any(
            said <= slot.explained.union(*(other_words.get(word, ()) for word in slot.words))
            for slot, n in sheet.said_at.items()
            if n in placed
        )

    def _only_describes(self, mention: Mention, at: int) -> bool:
        """An id settles which thing is meant, whatever stands before its noun."""
        if self.sheet.worded.clause_at[at].verb == at:
            return False
        sheet, placed = self.sheet, self._placed_after(mention, at)
        keyed = {key.slot: key.heads for key in self.resource.keys}
        for slot, n in sheet.said_at.items() if not self.resource.lists and not mention.negated else ():
            if n in placed and (wants_id(slot) or slot in keyed) and sheet.kind(n) != "word":
                nouns = keyed.get(slot) or slot.words
                nouned = any(not nouns.isdisjoint(sheet.stems(each)) for each in range(at + 1, n))
                if (nouned or set(sheet.stems(at)) <= DESCRIPTIVE) and at < mention.last:
                    return True
        return False

    def _only_links(self, mention: Mention, at: int) -> bool:
        """A participle that leads to a placed value: "starting from cursor X", "renaming it to Y"."""
        sheet, resource, word = self.sheet, self.resource, self.sheet.word(at)
        if not word.endswith(("ing", "ed")) or mention.negated or not resource.labels.isdisjoint(stems(word)):
            return False
        if resource.changes and stem(word) in sheet.reads.family.verbs - self.own - self.described:
            return False
        following = at + 1 + (sheet.word(at + 1) in ("it", "them"))
        target = sheet.worded.mention_at.get(following)
        governs = word.endswith("ing") and at == mention.first and sheet.word(at - 1) in (",", "and", "while")
        if not target or not (governs or sheet.word(following) in PREPOSITIONS - {"by"}):
            return False
        if self._starts_at_the_top(target):
            return True
        reach = range(following if governs else target.first + 1, target.last + 4)
        return any(
            n in reach and (governs or sheet.kind(n) != "word")
            for slot, n in sheet.said_at.items()
            if not is_person(slot) and slot.kind not in ("date", "datetime")
        )

    def _is_phrasing(self, clause: Clause, mention: Mention, at: int) -> bool:
        """What only rounds a question off: "which host does it point to", "how many do we run"."""
        sheet, word = self.sheet, self.sheet.word(at)
        if self.resource.changes:
            return False
        if sheet.worded.sentence.lowers[mention.lead : mention.first][-2:] in (["for", "a"], ["for", "an"]):
            return True
        if clause.mood != "question":
            return False
        if sheet.word(at - 1) == "we" and sheet.word(at - 2) == "do":
            return True
        verbal = at == mention.last > mention.first or word.endswith("ed") or stem(word) in EVERYDAY_VERBS
        return verbal and self.answers.are_asked_for

    def _only_labels(self, mention: Mention, at: int) -> bool:
        """An unknown word that introduces a value which found its place, as "located" in "located at URL"."""
        sheet, resource = self.sheet, self.resource
        labels = not resource.labels.isdisjoint(sheet.stems(at)) and (resource.lists or at >= mention.first)
        part = at > mention.first and sheet.stems(at - 1)[-1:] == resource.subject[-1:]
        if (
            labels
            or part
            or resource.action is Action.DELETE
            or sheet.worded.sentence.tokens[at].text.istitle()
        ):
            return False
        following, last = sheet.worded.mention_at.get(mention.last + 1), mention.last
        link = sheet.word(following.lead) if following else ""
        if following and link in _LABEL_LINKS:
            last = following.first
        elif following and link == "with" and sheet.word(following.first) in ("id", "ids", "gid", "name"):
            last = following.last
        placed = (n for slot, n in sheet.said_at.items() if slot in sheet.filled and not slot.halved)
        return any(at < n <= last and sheet.kind(n) in ("quoted", "literal") for n in placed)
