"""Whether what a read returns is what a request asks to see."""

from routebus.base.cached import cached_property
from routebus.planning.placement.records import core
from routebus.planning.placement.sheet import Sheet
from routebus.ranking.documents import YES_OR_NO
from routebus.text.lexicon import MAKING, SAME_FIELD
from routebus.text.words import is_plural, stems
from routebus_contracts.analysis import Clause, Mention

_HOLDERS = ("list", "object", "map")


class Answers:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self.resource = sheet, sheet.resource

    @cached_property
    def _spoken(self) -> frozenset[str]:
        return frozenset(word for at in self.sheet.positions for word in self.sheet.stems(at))

    @cached_property
    def are_asked_for(self) -> bool:
        """Whether a word names a field of the one record that is returned."""
        sheet, own = self.sheet, self.resource.naming
        if self.resource.changes or self.resource.lists or self.resource.records.open:
            return False
        said = (at for at in sheet.free if sheet.kind(at) == "word" and not own.issuperset(sheet.stems(at)))
        return any(self._is_declared(at) for at in said)

    def _is_declared(self, at: int) -> bool:
        """At least half of a field's name must be said, and a plural is no single flag."""
        records, word = self.resource.records, self.sheet.word(at)
        said, several = set(stems(word)), is_plural(word) and not self.resource.lists
        if any(other in records.words for each in said for other in SAME_FIELD.get(each, ())):
            return True
        return said <= records.words and any(
            said <= each.words and 2 * len(core(each.words) & self._spoken) >= len(core(each.words))
            for each in records.fields
            if not (several and each.kind == "flag")
        )

    def is_state(self, at: int) -> bool:
        """Whether records say if this holds, so that it cannot go without saying."""
        said = set(stems(self.sheet.word(at)))
        return any(each.kind == "flag" and core(each.words) == said for each in self.resource.records.fields)

    def is_field(self, clause: Clause, mention: Mention, at: int, *, other: bool = False) -> bool:
        """Whether the word asks for a part of the answer. It may name an `other` thing of the tool, too."""
        sheet, resource, said = self.sheet, self.resource, set(stems(self.sheet.word(at)))
        if resource.changes:
            return False
        maker = "who" in sheet.worded.sentence.lowers[clause.first : at] and said <= MAKING | {"own"}
        if resource.lists:
            return not mention.negated and (maker or (self._is_declared(at) and self._is_shown(mention, at)))
        found = self._is_held(mention, at) if other else maker or self._is_declared(at)
        sheet.answers |= found and not resource.records.open
        return found

    def _is_shown(self, mention: Mention, at: int) -> bool:
        """In a request for a list, a field's name is a criterion unless it stands as a thing to see."""
        sheet = self.sheet
        lead, after = sheet.word(mention.lead), sheet.word(mention.last + 1)
        wanted = mention.role == "thing" and after in ("of", "and", ",", "does", "do", "is")
        trailing = at == mention.last and sheet.stems(at - 1)[-1:] == self.resource.subject[-1:]
        added = sheet.word(mention.first - 1) == "their" or (lead == "and" and is_plural(sheet.word(at)))
        return wanted or trailing or added or lead == "when"

    def _is_held(self, mention: Mention, at: int) -> bool:
        """Another thing is in the answer only as a field with just that name."""
        sheet = self.sheet
        phrase = {word for n in range(mention.first, mention.last + 1) for word in sheet.stems(n)}
        fields = (
            f for f in self.resource.records.fields if f.kind in _HOLDERS or not is_plural(sheet.word(at))
        )
        return any(f.words.issuperset(sheet.stems(at)) and core(f.words) <= phrase for f in fields)

    def may_be_field(self, clause: Clause, at: int) -> bool:
        """A question about a thing may be answered by its record, if no document says what that holds."""
        sheet, resource = self.sheet, self.resource
        if resource.changes or resource.lists or not resource.records.open or clause.mood != "question":
            return False
        if sheet.role(at) == "condition" or resource.marks & YES_OR_NO:
            return False
        one = bool(resource.route.input_schema["required"]) and not sheet.binding.missing(resource.route)
        described = sheet.reads.item(resource, resource.keys[-1]) if resource.keys else None
        itself = described in (None, resource)
        return one and itself and not sheet.worded.sentence.tokens[at].capitalised

    def is_wanted_instead(self, clause: Clause, mention: Mention, at: int) -> bool:
        """A route's name may mention other things than it returns: its issues' labels are not issues."""
        sheet, resource = self.sheet, self.resource
        said, target = sheet.stems(at)[-1:], resource.target
        several = bool(said) and is_plural(sheet.word(at)) and mention is sheet.object_of(clause)
        if resource.changes or not several:
            return False
        if said == resource.subject[-1:]:
            named = target is not None and sheet.said_at.get(target.slot) in (at + 1, at + 2)
            return not (resource.lists or named) and target is not None and sheet.several == 1
        keyed = said[0] in sheet.reads.family.keyed
        if not resource.lists:
            kinds = {each.kind for each in resource.records.fields if core(each.words) == set(said)}
            return kinds.isdisjoint(_HOLDERS) and (
                keyed or "flag" in kinds or ("list" in clause.asks and not kinds)
            )
        named = sheet.names(mention, resource.subject[-1:])
        places = any(said[0] in key.heads for key in resource.keys)
        return keyed and not named and (places or said[0] not in resource.returns)

    def tell_who(self, clause: Clause) -> bool:
        resource, records = self.resource, self.resource.records
        if resource.marks & YES_OR_NO:
            return False
        said = {word for at in range(clause.first, clause.last + 1) for word in self.sheet.stems(at)}
        if resource.lists:
            return resource.returns_people or not said.isdisjoint({*resource.subject[-1:], *resource.returns})
        said -= {*resource.subject, *(head for key in resource.keys for head in key.heads)}
        fields = MAKING.union(*(f.words for f in records.fields if f.kind not in ("number", "flag")))
        person = resource.returns_people and (resource.target is not None or not resource.keys)
        return person or not said.isdisjoint(fields) or (records.open and resource.target is not None)
