"""Which thing a request means: the values of a route's keys. An id belongs to its noun."""

from dataclasses import replace
from itertools import pairwise

from routebus.arguments.slots import Slot
from routebus.planning.placement.criteria import Narrowing
from routebus.planning.placement.inheritance import inherit
from routebus.planning.placement.names import (
    Name,
    and_others,
    is_same_noun,
    name_after,
    name_at,
    person_after,
)
from routebus.planning.placement.ordering import order
from routebus.planning.placement.records import core
from routebus.planning.placement.references import assign, identity_field, reading, wants_id
from routebus.planning.placement.resources import Key, Noun, Resource
from routebus.planning.placement.sheet import Sheet
from routebus.text.actions import Action
from routebus.text.grammar import ARTICLES
from routebus.text.lexicon import ASPECTS, DESCRIPTIVE, EVERYDAY_VERBS, PEOPLE, RANKING
from routebus.text.words import is_plural, stem, terms, word_set, words
from routebus_contracts.plans import ArgumentSource
from routebus_contracts.selections import Lookup

_LOCATING = word_set("in of on from to for into under at inside within")
_ROLES = word_set("current other wrong")
_POINTING = word_set("that this those these same")
_LEADING = ARTICLES | _LOCATING


def identify(sheet: Sheet) -> None:
    """The keys that the request names by their nouns, or by the shape `owner/name#7`."""
    keys = sorted(sheet.resource.keys, key=lambda key: (-max(map(len, key.nouns), default=0), -key.at))
    _pair(sheet)
    for key in keys:
        _named(sheet, key)
    for key in (each for each in keys if each.slot not in sheet.filled and each is not sheet.resource.target):
        _possessor(sheet, key)
    _numbered(sheet)
    for key in keys:
        if key.slot not in sheet.filled:
            _described(sheet, key)
    _acted_on(sheet)


def _acted_on(sheet: Sheet) -> None:
    """The object of "suspend ada@example.com" says whom to change, before it can be a new value."""
    target = sheet.resource.target
    if (
        not (target and target.is_person and sheet.resource.changes and sheet.orders)
        or target.slot in sheet.filled
    ):
        return
    thing = sheet.object_of(sheet.orders[0][0])
    name = name_at(sheet, thing.first) if thing and thing.first == thing.last else None
    if name and name.kind == "literal" and "@" in name.text:
        assign(sheet, target.slot, [name], target)


def _pair(sheet: Sheet) -> None:
    texts = [(a, b) for a, b in pairwise(sheet.resource.keys) if a.slot.type == b.slot.type == "string"]
    adjacent = [(a, b) for a, b in texts if b.at == a.at + 1]
    values = sheet.worded.values
    pairs = [at for at in sheet.positions if at in values and values[at].kind == "pair" and at in sheet.free]
    if not (texts and pairs):
        return
    outer, inner = (adjacent or texts)[0]
    own = outer.heads | inner.heads

    def labelled_otherwise(at: int) -> bool:
        verbal = sheet.is_verb(at - 1) or sheet.word(at - 1).endswith(("ed", "ing"))
        before = set() if verbal else set(sheet.stems(at - 1))
        return bool(before - own) and not before.isdisjoint(sheet.reads.family.nouns | sheet.resource.labels)

    pairs = [at for at in pairs if not labelled_otherwise(at) and sheet.role(at) != "condition"]
    placed = [
        at
        for at in pairs
        if sheet.word(at - 1) in _LOCATING - {"to", "into"} or own & set(sheet.stems(at - 1))
    ]
    if not (chosen := placed or pairs) or (
        not adjacent and (wants_id(outer.slot) and outer.slot.schema.get("format"))
    ):
        return
    names = and_others(sheet, name, plural=True) if (name := name_at(sheet, chosen[0])) else []
    names = [each for each in names if each.first in pairs]
    if not names or (len(chosen) > 1 and len(names) == 1 and len({sheet.word(at) for at in chosen}) > 1):
        return
    name = _picked(sheet, names)
    start = sheet.worded.tokens[name.first][0] + (name.kind == "quoted")
    for key, half in zip((outer, inner), name.text.removesuffix(".git").split("/"), strict=True):
        sheet.set(key.slot, half, ArgumentSource(origin="request", start=start, end=start + len(half)))
        start += len(half) + 1
    for at in (names[0].first - 1, names[-1].last + 1):
        if at in sheet.free and not sheet.is_verb(at) and inner.heads & set(sheet.stems(at)):
            sheet.take(at, spent=False)
    sheet.doubt += 0.0 if adjacent else 0.5


def _picked(sheet: Sheet, names: list[Name]) -> Name:
    """Only one of a request's keys can be a series."""
    if len(names) == 1 or sheet.several > 1:
        sheet.take(names[0].first, names[0].last)
        return names[0]
    sheet.several = len(names)
    sheet.take(names[0].first, names[-1].last)
    return names[sheet.pick]


def _give(sheet: Sheet, key: Key, names: list[Name]) -> bool:
    name = names[sheet.pick if sheet.pick < len(names) and sheet.several == 1 else 0]
    if not assign(sheet, key.slot, [name], key):
        return False
    _picked(sheet, names)
    return True


def _named(sheet: Sheet, key: Key) -> None:
    if key.slot in sheet.filled:
        return
    for first, last in sheet.find(key.nouns):
        if not (name := name_after(sheet, last)) or _is_range(sheet, name, last):
            continue
        if name.kind == "word" and not name.by:
            listed = sheet.word(name.last + 1) in ("and", ",")
            if is_plural(sheet.word(last)) and not listed:
                continue
            if name.text in ASPECTS and sheet.word(name.last + 1) in ("of", "for"):
                continue
            # In "the crm connection point to", the name comes first.
            modified = (
                first > sheet.worded.mention_at[first].first
                and first - 1 in sheet.free
                and name_at(sheet, first - 1)
            )
            if (
                sheet.word(first - 1) in ("my", "our")
                or sheet.word(name.last + 1) == "'s"
                or (
                    modified
                    and sheet.word(sheet.worded.mention_at[first].first - 1) == "the"
                    and DESCRIPTIVE.isdisjoint(sheet.stems(first - 1))
                )
            ):
                continue
        if _give(sheet, key, and_others(sheet, name, plural=is_plural(sheet.word(last)))):
            sheet.take(first, name.first - 1, spent=False)
            # An id settles which thing is meant, so "the old bike 2" is bike 2.
            while first - 1 in sheet.free and not DESCRIPTIVE.isdisjoint(sheet.stems(first - 1)):
                sheet.take(first := first - 1, spent=False)
            return


def _is_range(sheet: Sheet, name: Name, noun: int) -> bool:
    ranged = sheet.word(name.last + 1) in ("to", "through", "-", "–") and sheet.word(name.last + 2).isdigit()
    return (
        name.kind == "number"
        and ranged
        and (is_plural(sheet.word(noun)) or sheet.word(name.last + 1) != "to")
    )


def _numbered(sheet: Sheet) -> None:
    """ "#9" with no noun is a number that people see, which an id is not."""
    keys = [k for k in sheet.resource.keys if words(k.slot.name)[-1:] in (["index"], ["number"], ["iid"])]
    for at in sheet.positions if keys and keys[0].slot not in sheet.filled else ():
        name = name_at(sheet, at + (sheet.word(at) == "#")) if sheet.word(at).startswith("#") else None
        nouned = sheet.kind(at - 1) == "word" and not sheet.is_verb(at - 1) and at - 1 in sheet.free
        if name and name.kind == "number" and not nouned and sheet.role(name.first) != "condition":
            _give(sheet, keys[0], and_others(sheet, name, plural=True))
            return


def _described(sheet: Sheet, key: Key) -> None:
    """ "the stale branch", "the oldest open issue", "the silence about the printer"."""
    for first, last in sheet.find(key.nouns):
        mention = sheet.worded.mention_at[last]
        while last < mention.last and last + 1 in sheet.free and _goes_on(sheet, last + 1):
            last += 1
        if (
            last < mention.last
            and sheet.kind(last + 1) == "word"
            and sheet.stems(last + 1)
            and _heads(sheet, last + 1)
        ):
            continue  # "issue" only modifies the noun of "issue comments"
        if is_plural(sheet.word(last)) and key is not sheet.resource.target:
            continue
        before = [at for at in range(mention.first, first) if at in sheet.free]
        lead = {sheet.word(at) for at in range(mention.lead, mention.first)}
        if (
            lead & {"a", "an"}
            and (key is sheet.resource.target or mention.role == "thing")
            and sheet.resource.changes
        ):
            continue
        if not before and lead & _POINTING and inherit(sheet, key, pointed=True):
            sheet.take(first, last, spent=False)
            return
        if is_plural(sheet.word(last)) and not sheet.resource.changes:
            continue
        # In "the test connections" the word is a kind, and in "the test connection" it may be a name.
        single = not is_plural(sheet.word(last))
        if _by_criteria(sheet, key, first, last) or (single and _by_modifier(sheet, key, before)):
            sheet.take(first, last, spent=False)
            return


def _goes_on(sheet: Sheet, at: int) -> bool:
    return (*sheet.stems(at - 1)[-1:], *sheet.stems(at)[:1]) in sheet.resource.pairs and not _heads(sheet, at)


def _heads(sheet: Sheet, at: int) -> bool:
    return not set(sheet.stems(at)).isdisjoint(
        {*sheet.resource.subject[-1:], *(h for k in sheet.resource.keys for h in k.heads)}
    )


def _by_modifier(sheet: Sheet, key: Key, before: list[int]) -> bool:
    """The words before the noun are its name."""
    before = [at for at in before if sheet.word(at) not in ("my", "our", "your", "new", "existing", "same")]
    if (
        not before
        or sheet.word(before[0]) in RANKING | _ROLES
        or sheet.word(before[0] - 1) in ("a", "an")
        or before[-1] - before[0] >= len(before)
    ):
        return False
    name = name_at(sheet, before[0], sure=not set(sheet.stems(before[0])) <= sheet.resource.own)
    if name and name.kind == "word" and all(sheet.kind(at) in ("word", "literal") for at in before):
        name = Name(
            before[0],
            before[-1],
            sheet.worded.query[slice(*sheet.worded.span(before[0], before[-1]))],
            "word",
        )
    # "The default branch" is whichever the field `default_branch` names.
    holder = (
        sheet.reads.item(sheet.resource, key_before[-1])
        if (key_before := sheet.resource.around(key))
        else None
    )
    if name and holder and holder.records.called(f"{name.text}_{sheet.word(before[-1] + 1)}"):
        return False
    if not name or name.last != before[-1] or name.kind in ("number", "me"):
        return False
    return assign(sheet, key.slot, [name], key)


def _by_criteria(sheet: Sheet, key: Key, first: int, last: int) -> bool:
    scope = _scope(sheet, first, last)
    for read in sheet.reads.collections(sheet.resource, key.heads, key)[:2] if scope else ():
        if not (taken := identity_field(read, key.slot, key)):
            continue
        before = set(sheet.free), set(sheet.spent)
        narrowing = Narrowing(sheet, read, scope, (first, last))
        narrowing.apply()
        order(narrowing)
        modifiers = [
            at
            for at in scope
            if at < first and at in sheet.free and (sheet.kind(at) != "filler" or _is_whose(sheet, read, at))
        ]
        # An order picks one record only when one is asked for.
        select = narrowing.select
        picks = select.limit == 1 if select.order else bool(select.where)
        if picks and not modifiers and (lookup := reading(sheet, read, key)):
            lookup.where, lookup.order, lookup.field = select.where, select.order, taken
            if select.order and not select.where:
                lookup.arguments = {k: v for k, v in lookup.arguments.items() if v not in ("all", True)}
            sheet.look_up(key.slot, lookup)
            # The list itself gives its first record, in one call.
            sheet.doubt += 3.0 * (
                bool(select.order) and key is sheet.resource.target and not sheet.resource.changes
            )
            return True
        sheet.free, sheet.spent = before
    return False


def _is_whose(sheet: Sheet, read: Resource, at: int) -> bool:
    """Whether "my" tells some of these records from the rest."""
    return sheet.word(at) == "my" and not read.is_own and not PEOPLE.isdisjoint(read.records.words)


def _scope(sheet: Sheet, first: int, last: int) -> list[int]:
    """The tokens that may describe the noun: its own phrase, an owner before it, and the phrases after it."""
    mention, clause = sheet.worded.mention_at[last], sheet.worded.clause_at[last]
    start = mention.first - (sheet.word(mention.first - 1) == "my")
    if sheet.word(start - 1) == "'s":
        start = sheet.worded.mention_at[start - 2].first if start - 2 in sheet.worded.mention_at else start
    end = mention.last
    setting = sheet.resource.changes and sheet.resource.action is not Action.DELETE
    for other in (each for each in sheet.mentions if last < each.lead <= clause.last):
        lead = {sheet.word(at) for at in range(other.lead, other.first)}
        if other.role in ("condition", "aside") or (
            setting and lead & {"to", "as", "with", "and", ":"} and other.role != "filter"
        ):
            break
        end = other.last
    scope = [at for at in range(start, end + 1) if at in sheet.free and not first <= at <= last]
    return scope if any(sheet.word(at) not in _LEADING for at in scope) else []


def identify_others(sheet: Sheet) -> None:
    """An id after its noun is for the parameter of that name: "the channel with ID C1", "users U1 and U2"."""
    family, keyed = sheet.reads.family, {key.slot for key in sheet.resource.keys}
    by_noun: dict[Noun, list[Slot]] = {}
    for slot in (
        sheet.resource.form.slots if any(sheet.kind(at) in ("quoted", "literal") for at in sheet.free) else ()
    ):
        if slot.type in ("string", "integer") and not (
            slot in keyed or slot.deep or slot.options or slot.halved or slot.partner
        ):
            noun = tuple(term for term in terms(slot.name) if term in core(slot.words))
            others = family.other_words.get(noun[-1], ()) if len(noun) == 1 else ()
            for each in (noun, *((other,) for other in sorted(others))) if noun else ():
                by_noun.setdefault(each, []).append(slot)
    for noun, slots in sorted(by_noun.items(), key=lambda item: -len("".join(item[0]))):
        for first, last in list(sheet.find([noun])):
            whole = last - first + 1 >= len(noun) and last in sheet.free and not is_same_noun(sheet, last + 1)
            name = (person_after(sheet, last) or name_after(sheet, last)) if whole else None
            name = (
                replace(name, by="id")
                if name and "@" in name.text and not any(map(wants_id, slots))
                else name
            )
            if (
                not name
                or name.kind == "word"
                or not (name.by == "id" or (name.is_id and name.kind != "number"))
            ):
                continue
            names = and_others(sheet, name, plural=True)
            several = len(names) > 1 or is_plural(sheet.word(last))
            fitting = [s for s in slots if not sheet.is_set(s) and s not in sheet.reserved]
            fitting = [s for s in fitting if s.many == several] or [s for s in fitting if s.many]
            if (
                len(fitting) == 1
                and not sheet.denial(first)
                and sheet.role(first) != "condition"
                and sheet.is_ordered(first)
                and assign(sheet, fitting[0], names)
            ):
                sheet.take(first, name.first - 1, spent=False)


def identify_places(sheet: Sheet) -> None:
    """A bare name after "in" or "of" is for a key that lacks one, rather than for an optional parameter."""
    resource, places = sheet.resource, []
    for name in _bare_names(sheet) if resource.keys else ():
        before = sheet.worded.mention_at[name.first].lead - 1
        labelled = before in sheet.free and not resource.labels.isdisjoint(
            set(sheet.stems(before)) - set(resource.subject)
        )
        if sheet.role(name.first) == "place" and not labelled and name.kind in ("word", "literal"):
            places.append(name)
    _by_position(sheet, places)


def identify_rest(sheet: Sheet) -> None:
    """Keys that have no noun in this clause: an owner, a bare name, or a thing that another call names."""
    for key in reversed([key for key in sheet.resource.keys if not sheet.is_set(key.slot)]):
        _owner(sheet, key)
    _by_position(sheet, _bare_names(sheet))
    for key in reversed([key for key in sheet.resource.keys if not sheet.is_set(key.slot)]):
        inherit(sheet, key, pointed=False)


def identify_root(sheet: Sheet) -> None:
    """Where all else is in one account or workspace, that need not be named if there is only one."""
    resource, root = sheet.resource, sheet.reads.family.root
    key = resource.keys[0] if resource.keys and root and resource.segments[: len(root)] == root else None
    lacking = [each for each in resource.keys if not sheet.is_set(each.slot)]
    if (
        not key
        or lacking != [key]
        or (key is resource.target and (resource.changes or not sheet.says(key.nouns)))
    ):
        return
    for read in sheet.reads.collections(resource, key.heads, key)[:1]:
        if not read.route.input_schema["required"] and (taken := identity_field(read, key.slot, key)):
            sheet.look_up(key.slot, Lookup(route=read.route.id, field=taken))


def _by_position(sheet: Sheet, names: list[Name]) -> None:
    bare = [(name, sheet.role(name.first)) for name in names]
    for key in reversed([key for key in sheet.resource.keys if not sheet.is_set(key.slot)]):
        nouned = sheet.says(key.nouns)
        acted_on = key is sheet.resource.keys[-1]
        fitting = [n for n, role in bare if _may_be(sheet, key, n, role, acted_on) and n.first in sheet.free]
        if nouned and any(sheet.role(first) == "thing" for first, _ in sheet.find(key.nouns)):
            # In "the run of etl", the name is not the run's.
            fitting = [
                name for name in fitting if sheet.role(name.first) != "place" or len(sheet.resource.keys) == 1
            ]
        if len(fitting) == 1 and _give(sheet, key, and_others(sheet, fitting[0], plural=False)):
            sheet.doubt += 0.5 if nouned else 1.0
            sheet.weak.update([fitting[0].first] if fitting[0].kind == "word" and not nouned else ())
            sheet.guessed |= acted_on and not nouned and not _subject_is_said(sheet)


def _subject_is_said(sheet: Sheet) -> bool:
    return bool(sheet.resource.subject) and sheet.says([sheet.resource.subject])


def _possessor(sheet: Sheet, key: Key) -> None:
    """As in "bob's repositories"."""
    for at in sheet.positions if key.is_person and "'s" in sheet.worded.sentence.lowers else ():
        name = name_at(sheet, at)
        if name and sheet.word(name.last + 1) == "'s" and assign(sheet, key.slot, [name], key):
            return


def _owner(sheet: Sheet, key: Key) -> None:
    """A possessor, or "my" for an owner that the path needs."""
    _possessor(sheet, key)
    mine = (at for at in sheet.positions if at in sheet.free and sheet.worded.is_caller(at))
    at = next(mine, None) if key.is_person and not (sheet.resource.is_own or sheet.is_set(key.slot)) else None
    if at is not None and assign(sheet, key.slot, [Name(at, at, "", "me")], key):
        sheet.doubt += 0.5


def _bare_names(sheet: Sheet) -> list[Name]:
    """Names that are a whole phrase, but for a verb after them, as in "does bob own"."""
    found: list[Name] = []
    for mention in sheet.mentions:
        if mention.role not in ("thing", "place", "value", "filter") or mention.negated:
            continue
        name = name_at(sheet, mention.first)
        if found and sheet.word(mention.first - 1) in ("and", ",") and mention.lead == found[-1].last + 1:
            continue
        if (
            name
            and name.kind == "word"
            and sheet.word(mention.first - 1) in ("does", "did", "is", "has", "do")
        ):
            name = _less_its_verb(sheet, name)
        if name and name.kind != "me" and (name.kind != "word" or _stands_as_name(sheet, name)):
            follower = name.last + 1 if name.last < mention.last else None
            if follower is None or follower not in sheet.free or not _is_noun(sheet, follower):
                found.append(name)
    return found


def _less_its_verb(sheet: Sheet, name: Name) -> Name:
    tokens, last = sheet.worded.sentence.tokens, name.first
    while last < name.last and tokens[last + 1].capitalised:
        last += 1
    return Name(name.first, last, sheet.worded.query[slice(*sheet.worded.span(name.first, last))], "word")


def _stands_as_name(sheet: Sheet, name: Name) -> bool:
    """Not "the shop", "shop S12", "are installed", "do we host" or "good morning"."""
    before, clause = sheet.word(name.first - 1), sheet.worded.clause_at[name.first]
    labels = sheet.kind(name.last + 1) in ("literal", "quoted")
    word = sheet.worded.sentence.tokens[name.first].text
    verbal = word.islower() and (
        word.endswith("ed") or stem(word) in EVERYDAY_VERBS or before in ("we", "i", "are")
    )
    verbal = verbal or (
        word.endswith("ing") and before not in _LOCATING and not sheet.is_verb(name.first - 1)
    )
    asked_for = before in ("what", "which") or name.first == clause.first
    return not (before in ARTICLES or labels or verbal or asked_for)


def _is_noun(sheet: Sheet, at: int) -> bool:
    return not sheet.reads.family.nouns.isdisjoint(sheet.stems(at))


def _may_be(sheet: Sheet, key: Key, name: Name, role: str, acted_on: bool) -> bool:
    value = sheet.worded.value_at.get(name.first)
    if value and value.kind == "email":
        return key.is_person
    if value and value.kind not in ("number", "code", "name", "text", "revision", "handle", "path", "host"):
        return False
    if value and value.kind == "path" and key.slot.kind != "path":
        return False
    lead = {sheet.word(at) for at in range(sheet.worded.mention_at[name.first].lead, name.first)}
    if key.is_person and "in" in lead and key.heads <= PEOPLE:
        return False
    if role in ("value", "filter") and not (key.is_person and lead & {"by", "to", "does", "did", "is"}):
        return (not sheet.resource.changes and bool(lead & {"does", "did", "is"})) or (
            lead == {"to"} and not sheet.resource.target
        )
    if key is sheet.resource.target:
        # "the files in /srv" are not /srv.
        return (
            role == "thing"
            or (not sheet.resource.changes)
            or (lead <= {"to", "on"} and sheet.resource.action is Action.UPDATE)
        )
    return role != "thing" or acted_on or not sheet.resource.changes
