"""Words that narrow a list, as the tool's own parameters where it has them and else as tests on records."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from routebus.arguments.slots import Slot
from routebus.planning.placement.labels import Label, field_for, label_at, slot_for
from routebus.planning.placement.names import Name, and_others, is_plain, name_at, person_after
from routebus.planning.placement.records import Field, core
from routebus.planning.placement.references import assign, caller, id_of, resolve, wants_id
from routebus.planning.placement.resources import Resource
from routebus.planning.placement.sheet import Sheet
from routebus.planning.placement.times import bound_at
from routebus.reading.mentions import DENIALS, TOPICAL
from routebus.reading.numbers import numeral
from routebus.text.grammar import ARTICLES, NAMING
from routebus.text.lexicon import EMPTY, ENDING, MAKING, OPPOSITES, PRESENT, SAME_STATE, STATES
from routebus.text.words import is_plural, stem, stem_set, stems, word_set
from routebus_contracts.selections import Lookup, Operator, Select, Where

_MAKERS = ("created_by", "creator", "author", "reporter", "poster", "user", "owner", "sender", "requester")
_AUTHORED = stem_set("request pr proposal submission application post comment")
_MINE = ("assignees", "assignee", "owner", "owners", "created_by", "creator", "author", "user")
_KINDS = stem_set("label tag topic category type kind status state severity priority role level")
_LINKS = (
    word_set("is are was were = : of to equal equals set has 's be been being still currently") | ARTICLES
)
_PAST = word_set("made sent written held due")
_STATE = stem_set("state status")
_EXCEPTING = ("other than", "except", "except for", "apart from", "besides", "excluding")
_WORDING = word_set("query text word words term phrase string keyword")
_INCLUSIVE = re.compile(r"^(?!.*\bonly\b).*\b(?:show|includ\w+|return)\b", re.IGNORECASE)
_OF_CALLER = re.compile(r"\b(?:authenticated|current|logged.in|signed.in) user|\b(?:me|you)\b", re.IGNORECASE)
_OF_FIELDS = re.compile(r"\binclud[^.]{0,60}\bfields?\b", re.IGNORECASE)
_COMPARISONS: dict[tuple[str, ...], Operator] = {
    tuple(phrase.split()): op  # type: ignore[misc]
    for op, phrases in {
        "above": "more than,greater than,higher than,larger than,over,above,exceeding,exceeds,>",
        "below": "less than,fewer than,lower than,smaller than,under,below,<",
        "at_least": "at least,> =,no less than,no fewer than",
        "at_most": "at most,< =,no more than,up to",
    }.items()
    for phrase in phrases.split(",")
}
INVERSES: dict[Operator, Operator] = {
    "is": "is_not", "is_not": "is", "contains": "lacks", "lacks": "contains", "empty": "not_empty",
    "not_empty": "empty", "above": "at_most", "at_most": "above", "below": "at_least", "at_least": "below",
}  # fmt: skip
_ARTICLES = ARTICLES - {"my"}
_NAMING = NAMING - {"labeled", "labelled"}
_TOPICS = TOPICAL | _NAMING


def is_inclusive(slot: Slot) -> bool:
    """A flag to "show archived ones" adds them to the rest."""
    return slot.type == "boolean" and bool(_INCLUSIVE.search(slot.description[:200]))


class Narrowing:
    """Reads the tokens of `scope` as criteria on the records of `read`, which the request calls `noun`.

    Only when `read` is the call itself are its parameters used.
    """

    def __init__(
        self, sheet: Sheet, read: Resource, scope: Sequence[int], noun: tuple[int, int] | None
    ) -> None:
        self.sheet, self.read, self.records, self.noun = sheet, read, read.records, noun
        self.scope, self._inside = scope, set(scope)
        self.is_call = read is sheet.resource and read.lists
        self.select = sheet.select if self.is_call else Select()

    def apply(self, *, labelled: bool = True) -> None:
        """Without `labelled`, what has the form "label value" waits for the reader of stated values."""
        steps: list[Callable[[int], bool]] = [self._topic, self._relation, self._possessor]
        steps += [self._compared, self._labelled, self._label_after] if labelled else [self._denied_label]
        scope = list(filter(self.is_free, self.scope))
        for step in (
            *steps,
            self._state,
            *([self._presence, self._excepted, self._included] if labelled else []),
        ):
            for at in scope:
                if at in self.sheet.free:
                    step(at)

    def is_free(self, at: int) -> bool:
        return at in self._inside and at in self.sheet.free and not self.sheet.is_verb(at)

    def _name(self, at: int, *, sure: bool = False) -> Name | None:
        at += self.sheet.word(at) in _ARTICLES
        return name_at(self.sheet, at, sure=sure) if self.is_free(at) else None

    def _person(self, at: int, *, sure: bool = False) -> Name | None:
        return (person_after(self.sheet, at) if self.is_free(at) else None) or self._name(at, sure=sure)

    def _done(self, first: int, last: int, denial: Sequence[int] = ()) -> bool:
        self.sheet.take(first, last)
        for at in denial:
            self.sheet.take(at)
        return True

    def _where(self, paths: Sequence[str], op: Operator, value: Any = None, *, denied: bool = False) -> Where:
        test = Where(
            field=paths[0], or_fields=list(paths[1:]), op=INVERSES[op] if denied else op, value=value
        )
        self.select.where.append(test)
        return test

    def _slot(self, words: frozenset[str], *types: str) -> Slot | None:
        slots = self.read.settable if self.is_call else []
        return slot_for([s for s in slots if s.type in types and not self.sheet.is_set(s)], words)

    def _equal(self, slot: Slot | None, paths: Sequence[str], name: Name, first: int, last: int) -> bool:
        """Tokens `first` to `last` say that a parameter or field has this name, or others listed with it."""
        sheet, denial = self.sheet, self.sheet.denial(first) or self.sheet.denial(name.first)
        either = and_others(sheet, name, plural=True, joiner="or")
        names = either if len(either) > 1 else and_others(sheet, name, plural=bool(slot and slot.many))
        last, each_of = max(last, names[-1].last), len(either) == 1
        by_tool = slot is not None and not denial and len(names) == 1 and assign(sheet, slot, names)
        # A tool may ignore a name that it does not know, and answer with everything.
        unsure = (
            slot is not None
            and not wants_id(slot)
            and not self.sheet.reads.family.nouns.isdisjoint(core(slot.words))
        )
        if by_tool and not (unsure and paths and not self.records.open and name.kind != "me"):
            return self._done(first, last)
        me = caller(sheet, ids=False) if name.kind == "me" else None
        if not paths or any(each.kind == "me" for each in names[1:]) or (name.kind == "me" and not me):
            return False
        kind = self._refers_to(paths[0]) if name.kind != "me" and not name.is_id else None
        if kind and kind[1]:
            found = id_of(sheet, kind[0], name) if len(names) == 1 else None
            if found:
                self._where(paths[:1], "is", denied=bool(denial)).lookup = found
            return found is not None and self._done(first, last, denial)
        values = [_typed(each) for each in names]
        for value in values if each_of else [values]:
            test = self._where(paths, "is", None if me else value, denied=bool(denial))
            test.lookup, test.expected = me, kind is not None and not by_tool
        return self._done(first, last, denial)

    def _refers_to(self, path: str) -> tuple[str, bool] | None:
        """The other kind of thing that a plain field stands for, and whether it surely holds its id."""
        found = next((f for f in self.records.fields if f.path == path and not f.inside), None)
        nouns = (
            core(found.words) & self.sheet.reads.family.keyed - set(self.read.subject[-1:]) if found else None
        )
        plain = found is not None and (found.holds_id or found.kind == "text")
        return (min(nouns), found.holds_id) if found and nouns and plain and not found.options else None

    def _paths(self, label: Label) -> list[str]:
        if label.field:
            return [label.field.path]
        maps = [f"{f.path}.{label.text}" for f in self.records.fields if f.kind == "map" and not f.inner]
        bare = [self.records.prefix + label.text] if self.records.open else []
        return [] if label.slot and not self.records.open else bare + maps

    def _topic(self, at: int) -> bool:
        """ "about the broken link", "called Ada"."""
        sheet, word = self.sheet, self.sheet.word(at)
        mention = sheet.worded.mention_at.get(at)
        if not mention or word not in _TOPICS or at >= mention.first:
            return False
        if self.noun is None or at < self.noun[0] or not all(map(self.is_free, range(at, mention.last + 1))):
            return False
        first = at + 1 + (sheet.word(at + 1) in ARTICLES)
        first += first < mention.last and sheet.kind(first + 1) == "quoted" and sheet.word(first) in _WORDING
        if first > mention.last or any(sheet.kind(n) == "quoted" for n in range(first + 1, mention.last + 1)):
            return False  # the words before the quotation are its label
        quoted = name_at(sheet, first) if sheet.kind(first) == "quoted" else None
        text = quoted.text if quoted else sheet.worded.query[slice(*sheet.worded.span(first, mention.last))]
        name, denial = Name(first, first if quoted else mention.last, text, "quoted"), sheet.denial(at)
        if word in NAMING - {"saying", "says"}:
            slot = self._slot(stem_set("name"), "string") or self._slot(stem_set("title"), "string")
            return (slot is not None or not self._searches()) and self._equal(
                slot, self.records.naming(), name, at, name.last
            )
        if (slot := self._searches()) and not denial:
            return assign(sheet, slot, [name]) and self._done(at, name.last)
        if texts := self.records.texts():
            self._where(texts, "contains", text, denied=bool(denial))
        return bool(texts) and self._done(at, name.last, denial)

    def _searches(self) -> Slot | None:
        slots = self.read.settable if self.is_call else []
        return next(
            (
                s
                for s in slots
                if s.kind == "query"
                and (s.principal or s.required or s.name == "search")
                and not self.sheet.is_set(s)
            ),
            None,
        )

    def _relation(self, at: int) -> bool:
        """ "assigned to bob", "tagged etl", "did bob open", "created since Monday", "by carol"."""
        sheet, word = self.sheet, self.sheet.word(at)
        said = frozenset(stems(word))
        if word == "by" and self.noun and at > self.noun[1] and sheet.role(at) != "order":
            after_verb = sheet.word(at - 1).endswith("ed") or sheet.word(at - 1) in _PAST
            name = None if after_verb or label_at(sheet, self.read, at + 1) else self._person(at + 1)
            return name is not None and self._by_person(MAKING, name, at, name.last)
        past = (word.endswith("ed") and len(word) > 4) or word in _PAST
        if (past or word in ("older", "newer")) and (bound := bound_at(sheet, self.read, at)):
            self.select.where += bound[0]
            return self._done(at, bound[1])
        led = sheet.word(at + 1) in ("by", "to", "with", "as")
        name = self._person(at + 1 + led, sure=led) if past and word not in _NAMING else None
        if name and (led or (self.noun is not None and at > self.noun[0])):
            if sheet.word(at + 1) == "by" and said <= MAKING:
                return self._by_person(said, name, at, name.last)
            return self._by_role(said, name, at, name.last)
        return self._doer(at, said)

    def _doer(self, at: int, said: frozenset[str]) -> bool:
        sheet = self.sheet
        before = at - 1 - (sheet.word(at - 1) in ("has", "have"))
        if not (
            self.noun
            and before > self.noun[1]
            and sheet.kind(at) in ("word", "filler")
            and self.is_free(before)
        ):
            return False
        mine = sheet.word(before) in ("i", "i've")
        token = sheet.worded.sentence.tokens[before]
        asked = (
            sheet.word(before - 1) in ("did", "does", "has", "that", "which") or before - 1 == self.noun[1]
        )
        if not (mine or (asked and (token.kind == "literal" or is_plain(sheet, before)))):
            return False
        name = Name(before, before, token.text, "me" if mine else "word")
        if said <= MAKING:
            return self._by_person(said, name, before, at)
        return not said <= _KINDS and self._by_role(said, name, before, at)

    def _by_role(self, said: frozenset[str], name: Name, first: int, last: int) -> bool:
        said = stem_set("owner") if said == stem_set("own") else said
        if self._is_not_theirs(name):
            return False
        if name.kind == "me" and self._of_caller(said, first, last):
            return True
        fields = [f for f in self.records.fields if f.kind in ("list", "object", "text") and not f.inner]
        paths = [f.path for f in fields if core(f.words) == said]
        self.sheet.widen(self.read, self.is_call and bool(paths) and said <= ENDING)
        return self._equal(self._slot(said, "string", "integer"), paths, name, first, last)

    def _by_person(self, said: frozenset[str], name: Name, first: int, last: int) -> bool:
        if name.kind == "me" and self._of_caller(stem_set("created"), first, last):
            return True
        if self._is_not_theirs(name):
            return False
        slots = (self._slot(core(frozenset(stems(each))), "string", "integer") for each in _MAKERS[:5])
        slot = next((each for each in slots if each and each.kind not in ("date", "datetime")), None)
        found = self.records.called(*_MAKERS)
        return self._equal(slot, [found.path] if found else [], name, first, last)

    def _is_not_theirs(self, name: Name) -> bool:
        """The caller's own list does not hold all that another person has."""
        mine = any(map(self.sheet.worded.is_caller, self.sheet.positions))
        return self.read.is_own and name.kind != "me" and not mine

    def _of_caller(self, said: frozenset[str], first: int, last: int) -> bool:
        slot = self._slot(said, "boolean")
        if slot and _OF_CALLER.search(slot.description) and not self.sheet.denial(first):
            self.sheet.put(slot, True, first, last)
            return True
        return False

    def _possessor(self, at: int) -> bool:
        """ "dave's silence", "my issues"."""
        sheet = self.sheet
        if not self.noun or at >= self.noun[0]:
            return False
        if sheet.word(at + 1) == "'s" and (name := self._name(at)) and name.kind in ("word", "literal"):
            keyed = self.is_call and any(k.is_person and not sheet.is_set(k.slot) for k in self.read.keys)
            return not keyed and self._by_person(MAKING, name, at, at + 1)
        mine = sheet.word(at) == "my" and sheet.worded.mention_at[at].last >= self.noun[0]
        if (
            not mine
            or self.read.is_own
            or any(k.is_person and not sheet.is_set(k.slot) for k in self.read.keys if self.is_call)
        ):
            return False
        # A ticket is mine when it is given to me, and a request when I made it.
        made = any(not _AUTHORED.isdisjoint(sheet.stems(n)) for n in range(self.noun[0], self.noun[1] + 2))
        assigned = any(stem("assign") in sheet.stems(n) for n in sheet.positions)
        if made and not assigned and self.records.called(*_MAKERS):
            return self._by_person(MAKING, Name(at, at, "", "me"), at, at)
        found = self.records.called(*_MINE)
        return found is not None and self._by_role(core(found.words), Name(at, at, "", "me"), at, at)

    def _comparison(self, at: int) -> tuple[Operator, Any, int] | None:
        for size in (3, 2, 1):
            op = _COMPARISONS.get(tuple(self.sheet.worded.sentence.lowers[at : at + size]))
            if (
                op
                and self.is_free(at + size)
                and (found := numeral(self.sheet.word(at + size)))
                and not found.noun
            ):
                amount = found.amount
                return op, int(amount) if amount.denominator == 1 else float(amount), at + size
        return None

    def _compared(self, at: int) -> bool:
        """ "more than 5 comments"."""
        if not (found := self._comparison(at)) or not (
            label := label_at(self.sheet, self.read, found[2] + 1)
        ):
            return False
        if not (paths := self._paths(label)) or (label.field and label.field.kind != "number"):
            return False
        self._where(paths, found[0], found[1])
        return self._done(at, label.last)

    def _denied_label(self, at: int) -> bool:
        return bool(self.sheet.denial(at)) and self._labelled(at)

    def _labelled(self, at: int) -> bool:
        """ "in milestone v2.0", "whose channel is not beta", "severity=critical"."""
        sheet = self.sheet
        if (self.noun and self.noun[0] <= at <= self.noun[1]) or not (
            label := label_at(sheet, self.read, at, any_word=True)
        ):
            return False
        if sheet.word(at - 1) in ("what", "which"):
            return False
        following, denial = label.last + 1, []
        while sheet.word(following) in _LINKS | {"not", "!", "isn't"} and following < label.last + 5:
            denial += [following] if sheet.word(following) in ("not", "!", "isn't") else []
            following += 1
        links = set(sheet.worded.sentence.lowers[label.last + 1 : following])
        if not (label.field or label.slot or self._introduces(at, links)) or (
            links & {"of", "to"} and not self._introduces(at, set())
        ):
            return False
        paths = self._paths(label)
        if paths and (found := self._comparison(following)):
            self._where(paths, found[0], found[1], denied=bool(denial))
            return self._done(at, found[2], denial)
        if paths and links and sheet.word(following) in ("true", "false", "empty", "null"):
            stated = sheet.word(following)
            self._where(paths, "not_empty" if stated == "true" else "empty", denied=bool(denial))
            return self._done(at, following, denial)
        if (label.field and label.field.kind in ("flag", "time")) or (
            self.noun and at < self.noun[0] and not links
        ):
            return False
        name = self._name(following, sure=bool(links) or self._introduces(at, links))
        if not name and links and self.is_free(following) and sheet.word(following) in ("on", "off"):
            name = Name(following, following, sheet.word(following), "word")
        slot = label.slot if self.is_call and label.slot and not sheet.is_set(label.slot) else None
        if not name or (
            label.field and label.field.kind == "number" and not label.field.holds_id and name.kind == "word"
        ):
            return False
        return self._equal(slot, paths, name, at, name.last)

    def _introduces(self, at: int, links: set[str]) -> bool:
        """Whether the grammar says that an unknown word is a field's name."""
        before = self.sheet.word(at - 1 - (self.sheet.word(at - 1) in ("a", "an", "the")))
        return (
            "=" in links
            or before in ("with", "where", "whose", "have", "has", "its", "their")
            or (before == "for" and self.sheet.word(at - 1) == "for")
        )

    def _label_after(self, at: int) -> bool:
        """ "the dba receiver"."""
        name = self._name(at)
        label = label_at(self.sheet, self.read, name.last + 1) if name and name.first == at else None
        if not (name and label) or name.kind in ("number", "me") or not self.is_free(label.first):
            return False
        if (self.noun and label.first <= self.noun[1] and label.last >= self.noun[0]) or self.sheet.word(
            at
        ).endswith("est"):
            return False
        kind = label.field.kind if label.field else "text"
        slot = label.slot if self.is_call and label.slot and not self.sheet.is_set(label.slot) else None
        return kind in ("text", "list", "object") and self._equal(
            slot, self._paths(label), name, at, label.last
        )

    def _state(self, at: int) -> bool:
        """An adjective: a flag, a member of an enum, or the lack of something, as in "unassigned"."""
        sheet = self.sheet
        mention = sheet.worded.mention_at.get(at)
        if not mention or sheet.kind(at) != "word" or (self.noun and self.noun[0] <= at <= self.noun[1]):
            return False
        lead = set(sheet.worded.sentence.lowers[mention.lead : mention.first])
        if lead & {"including", "include", "of"} - ({"of"} if self.noun and at < self.noun[0] else set()):
            return False
        denial, said = sheet.denial(at), frozenset(sheet.stems(at))
        modifies = (
            self.noun is not None and mention.first <= self.noun[0] <= mention.last and at < self.noun[0]
        )
        others = (frozenset(stems(other)) for other in SAME_STATE.get(sheet.word(at), ()))
        if any(self._member(at, each, denial) for each in (said, *others)):
            return True
        if self.is_call and said <= set(self.read.subject):
            return False
        participle = sheet.word(at).endswith("ed")
        for words, holds in _senses(sheet.word(at)):
            if self._flag(at, words, holds != bool(denial), denial, by_presence=participle or not holds):
                return True
        is_state = sheet.word(at) in STATES and not said <= self.read.own - self.read.labels
        if is_state and (modifies or at == mention.last):
            name, label = Name(at, at, sheet.word(at), "word"), stem_set("state")
            slot, found = self._slot(label, "string"), field_for(self.records.fields, label)
            if slot and not slot.options and not denial:
                return assign(sheet, slot, [name])
            if found and found.kind == "text" and not found.options:
                self._where([found.path], "is", name.text, denied=bool(denial)).expected = not self._said_of(
                    found, name
                )
                return self._done(at, at, denial)
        return False

    def _said_of(self, found: Field, name: Name) -> bool:
        return self.read is not self.sheet.resource or name.text in ("open", "closed")

    def _member(self, at: int, said: frozenset[str], denial: list[int]) -> bool:
        sheet = self.sheet
        name = Name(at, at, sheet.word(at), "word")
        if is_plural(name.text) and not self.noun:
            return False
        if said not in self.read.options:
            return False
        for slot in self.read.settable if self.is_call else ():
            option = next((o for o in slot.options if frozenset(stems(str(o))) == said), None)
            found = field_for(self.records.fields, core(slot.words)) if option is not None else None
            if (
                option is not None
                and not _sorts(slot)
                and not sheet.is_set(slot)
                and (found or len(slot.words) == 1)
            ):
                if (
                    len(and_others(sheet, name, plural=True)) > 1
                    and "all" in slot.options
                    and len(slot.options) == 3
                ):
                    sheet.put(slot, "all", at, at + 2)
                    return True
                if denial and "all" in slot.options and found:
                    sheet.put(slot, "all", at, at)
                return self._equal(
                    slot, [found.path] if found else [], Name(at, at, str(option), "word"), at, at
                )
        for found in sorted(self.records.fields, key=lambda each: each.words.isdisjoint(_STATE)):
            if option := next((o for o in found.options if frozenset(stems(o)) == said), None):
                return self._equal(None, [found.path], Name(at, at, option, "word"), at, at)
        return False

    def _flag(
        self, at: int, words: frozenset[str], holds: bool, denial: list[int], *, by_presence: bool
    ) -> bool:
        slot = self._slot(words, "boolean")
        if not (slot or words <= self.records.words):
            return False
        slot = (
            None
            if slot and (_OF_CALLER.search(slot.description) or _OF_FIELDS.search(slot.description))
            else slot
        )
        slot = None if slot and slot.inverted and holds else slot
        fields = [f for f in self.records.fields if core(f.words) == words]
        flags = [f for f in fields if f.kind == "flag"]
        fields = flags or [f for f in fields if by_presence and f.kind in ("list", "object", "time")]
        exact = slot is not None and not (holds and is_inclusive(slot))
        if not (exact or fields) or (not flags and words <= MAKING | stem_set("updated modified closed")):
            return False
        if slot:
            self.sheet.put(slot, holds != slot.inverted, at, at)
        if not exact:
            self._where([f.path for f in fields], "not_empty" if holds else "empty")
            self.sheet.widen(self.read, self.is_call and holds)
        return self._done(at, at, denial)

    def _presence(self, at: int) -> bool:
        """ "with no assignee", "that have a milestone"."""
        sheet = self.sheet
        mention = sheet.worded.mention_at.get(at)
        label = label_at(sheet, self.read, at) if mention and at == mention.first else None
        if not (mention and label and label.field and label.last == mention.last):
            return False
        lead = set(sheet.worded.sentence.lowers[mention.lead : at])
        had = lead & {"has", "have", "having"} or ("with" in lead and lead & {"a", "an", "any"})
        if not (lead & DENIALS or had) or (self.noun and self.noun[0] <= at <= self.noun[1]):
            return False
        paths = [
            f.path for f in self.records.fields if core(f.words) == core(label.field.words) and not f.inner
        ]
        self._where(paths or [label.field.path], "not_empty", denied=bool(denial := sheet.denial(at)))
        return self._done(at, label.last, denial)

    def _excepted(self, at: int) -> bool:
        """ "other than main", "except alpha and beta"."""
        sheet = self.sheet
        last = at + (sheet.word(at + 1) in ("than", "for", "from"))
        if " ".join(sheet.worded.sentence.lowers[at : last + 1]) not in _EXCEPTING or not self.noun:
            return False
        name, paths = (
            self._name(last + 1),
            self.records.naming(self.read.subject[-1] if self.read.subject else ""),
        )
        if not (name and paths) or name.kind in ("me", "number") or at < self.noun[1]:
            return False
        names = and_others(sheet, name, plural=True)
        if names[-1].last < sheet.worded.mention_at[names[-1].last].last:
            return False
        for each in names:
            self._where(paths, "is_not", each.text).expected = True
        return self._done(at, names[-1].last)

    def _included(self, at: int) -> bool:
        """As in "including stopped ones", where the tool hides those unless it is asked for all."""
        sheet = self.sheet
        if not (self.is_call and self.read.unhiding) or sheet.word(at) != "including":
            return False
        if sheet.word(at + 1) not in STATES | SAME_STATE.keys():
            return False
        sheet.widen(self.read)
        nouned = sheet.word(at + 2) == "ones" or sheet.stems(at + 2) == self.read.subject[-1:]
        return self._done(at, at + 1 + nouned)

    def guess_owner(self) -> None:
        """A bare name after "of" may be that of a thing which the tool filters by. A look-up must find it."""
        sheet = self.sheet
        keyed = sheet.reads.family.keyed - set(self.read.subject)
        slots = [
            s for s in self.read.settable if wants_id(s) and core(s.words) <= keyed and not sheet.is_set(s)
        ]
        alike = sheet.reads.family.by_subject.get("".join(self.read.subject[-1:]), ())
        placed = any(each.keys and each.lists for each in alike if each is not self.read)
        for mention in sheet.mentions if slots and self.noun and not placed else ():
            name = (
                self._name(mention.first) if sheet.word(mention.first - 1) in ("of", "for", "does") else None
            )
            if (
                name
                and name.last == mention.last
                and name.kind not in ("number", "me")
                and not mention.negated
            ):
                lookup = resolve(sheet, slots[0], name)
                if isinstance(lookup, Lookup) and assign(sheet, slots[0], [name]):
                    sheet.doubt += 1.0
                    return

    def guess(self) -> None:
        """An unknown word before the noun may be a label or a kind. The records must then bear that out."""
        sheet = self.sheet
        fields = [
            f for f in self.records.fields if f.kind in ("text", "list", "map", "object") and not f.options
        ]
        paths = [f.path for f in fields if not _KINDS.isdisjoint(stems(f.path)[-1:])]
        for at in self.scope if self.noun and paths else ():
            name = self._name(at) if self.noun and self.is_free(at) else None
            if not (self.noun and name and name.first == at and name.kind != "number" and name.kind != "me"):
                continue
            modifies = sheet.worded.mention_at[at].last >= self.noun[0] > name.last
            wording = sheet.word(at) in PRESENT or (
                len(sheet.stems(at)) == 1
                and (sheet.stems(at)[0] in EMPTY or sheet.stems(at)[0] in self.read.own)
            )
            if modifies and not (wording or sheet.word(at).endswith("est")):
                denial = sheet.denial(at)
                self._where(paths, "is", name.text, denied=bool(denial)).expected = True
                self._done(at, name.last, denial)
                sheet.doubt += 1.5


def _sorts(slot: Slot) -> bool:
    return not slot.words.isdisjoint(stem_set("sort order direction"))


def _senses(word: str) -> Iterator[tuple[frozenset[str], bool]]:
    """The flags that a word may speak of, and whether it says that they hold."""
    yield frozenset(stems(word)), True
    yield from ((frozenset(stems(other)), True) for other in SAME_STATE.get(word, ()))
    if "-" in word:
        yield frozenset((stem(word.replace("-", "")),)), True
    for other in OPPOSITES.get(word, ()):
        yield frozenset((stem(other),)), False
    for prefix in ("non-", "un", "non", "in"):
        if word.startswith(prefix) and len(word) > len(prefix) + 3:
            yield frozenset(stems(word.removeprefix(prefix))), False


def _typed(name: Name) -> Any:
    return int(name.text) if name.kind == "number" else name.text
