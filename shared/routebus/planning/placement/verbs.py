"""Whether a route does what a clause's verb asks, and the writes that a request does not ask for at all."""

from routebus.catalog.changes import some
from routebus.planning.placement.changes import orders
from routebus.planning.placement.resources import HOLE
from routebus.planning.placement.sheet import Sheet
from routebus.reading.clauses import actions_of
from routebus.text.actions import ALSO_NOUNS, FOREIGN_VERBS, KNOWN_VERBS, READS, SAME_VERB, Action
from routebus.text.lexicon import COMMON
from routebus.text.words import is_plural, stem, word_set
from routebus_contracts.analysis import Clause, Mention

_EDITING = word_set(
    """update edit change modify set patch put adjust alter mark make turn switch bump raise lower increase
    decrease move rename retitle replace reschedule toggle add give grant attach configure flag use
    promote demote"""
)
_MAKING = word_set(
    "give grant put attach set leave write log record generate spin provision invite fire raise"
)
_CREATING = word_set("create make new open add register")
_SENDING = word_set("send post upload submit insert put give grant attach set leave write log record book")
_DELETING = word_set("expire retire unset")
# These add detail to another order: "Name it ada.", "Use the default region."
DETAILING = word_set(
    """use set include name call title make mark give add keep put ensure leave change assign limit start
    return specify provide allow"""
)
_EVERY = word_set("all every everything clear empty purge wipe")
_EDITS = word_set("update edit modify patch")


def mark_served(sheet: Sheet) -> None:
    for clause, at in orders(sheet):
        if at in sheet.refused or (
            sheet.resource.changes and sheet.resource.grounded and _is_a_noun(sheet, clause, at)
        ):
            sheet.served.discard(at)
        elif _does(sheet, clause, at) or _is_its_value(sheet, at):
            sheet.served.add(at)
    for clause, at in orders(sheet) if sheet.served or not sheet.resource.changes else ():
        placed = any(n in sheet.spent for n in range(clause.first, clause.last + 1))
        later = clause is not sheet.clauses[0]
        if (
            placed
            and later
            and sheet.word(at) in DETAILING
            and at not in sheet.refused
            and _is_detail(sheet, clause)
        ):
            sheet.served.add(at)


def _is_its_value(sheet: Sheet, at: int) -> bool:
    """Whether the verb became one of a parameter's fixed values."""
    fixed = any(n == at and (slot.options or slot.type == "boolean") for slot, n in sheet.said_at.items())
    return fixed and sheet.resource.changes and sheet.resource.action is not Action.CREATE


def _is_detail(sheet: Sheet, clause: Clause) -> bool:
    """It gives no key, so it is about the same thing."""
    keyed = (sheet.said_at.get(key.slot, -1) for key in sheet.resource.keys[-1:])
    return not (sheet.resource.changes and any(clause.first <= at <= clause.last for at in keyed))


def object_of(sheet: Sheet, clause: Clause) -> Mention | None:
    found = (m for m in sheet.mentions if clause.first <= m.first <= clause.last and m.role == "thing")
    return next(
        (m for m in found if m.first < m.last or sheet.word(m.first) not in ("it", "them", "me")), None
    )


def _names_subject(sheet: Sheet, mention: Mention | None) -> bool:
    subject = sheet.resource.subject[-1:]
    tokens = range(mention.first, mention.last + 1) if mention else ()
    return any(sheet.stems(at)[-1:] == subject and at not in sheet.spent for at in tokens)


def _does(sheet: Sheet, clause: Clause, at: int) -> bool:
    resource, word, asked = sheet.resource, sheet.word(at), actions_of(clause)
    action, said = resource.action, stem(word)
    if not resource.changes:
        own = resource.leading if resource.reads and resource.route.endpoint.description else resource.own
        if asked <= set(READS) or said in own or not (resource.reads or resource.grounded):
            return True
        # Nothing says what an unclassified tool does but its words.
        return not resource.reads and (Action.DELETE not in asked or said in resource.described)
    if asked and asked <= set(READS):
        return said in resource.verbs
    if not resource.grounded or word in FOREIGN_VERBS or not word.isascii():
        near = Action.DELETE not in asked and action is not Action.DELETE
        return action in asked or said in resource.own or not asked or (near and not resource.grounded)
    thing = object_of(sheet, clause)
    if action is Action.CREATE and thing and not _names_subject(sheet, thing) and _is_its_place(sheet):
        return False
    if action is not Action.UPDATE and word in _CREATING and thing and _names_container(sheet, thing):
        return False
    if not resource.verbs.isdisjoint((said, *SAME_VERB.get(said, ()))):
        return True
    exists = (
        thing is not None
        and sheet.word(thing.first - 1) in ("the", "that", "my", "our")
        and _names_subject(sheet, thing)
    )
    if action is Action.CREATE and exists and word not in _CREATING | _SENDING:
        return False
    if action is Action.DELETE:
        undone = word.startswith("un") and stem(word[2:]) in resource.own
        return (
            undone
            or word in _DELETING
            or (Action.DELETE in asked and (word != "cancel" or _can_only_go(sheet)))
        )
    if said in resource.subject[-1:]:
        return action is not Action.UPDATE
    if action is Action.UPDATE:
        makes_one = _names_subject(sheet, thing) and thing and sheet.word(thing.first - 1) in ("a", "an")
        adds = word in ("add", "make", "give", "put", "attach", "grant")
        return word in _EDITING and not (
            adds
            and (
                makes_one
                or (
                    _names_subject(sheet, thing)
                    and word == "add"
                    and resource.method != "PUT"
                    and resource.target is not None
                )
            )
        )
    specific = any(
        KNOWN_VERBS.get(verb) is Action.OTHER and stem(verb) in resource.verbs for verb in KNOWN_VERBS
    )
    if Action.CREATE in asked or word in _MAKING:
        return action is Action.CREATE or (
            not resource.target and (not specific or _names_subject(sheet, thing))
        )
    return action is Action.OTHER and word in _EDITING and not specific


def _can_only_go(sheet: Sheet) -> bool:
    """To cancel a thing is to delete it only where nothing else can be done to it."""
    own = sheet.resource.segments
    near = (each for each in sheet.reads.family.resources.values() if each.segments[: len(own)] == own)
    return bool(own) and all(each is sheet.resource or not each.changes for each in near)


def _is_a_noun(sheet: Sheet, clause: Clause, at: int) -> bool:
    """ "Order 5" and "star count" name things, while "label issue 4" is an order."""
    keyed = not sheet.reads.family.keyed.isdisjoint(sheet.stems(at))
    if clause.mood != "fragment":
        return keyed and sheet.word(at + 1).lstrip("#").isdigit() and sheet.word(at) in ALSO_NOUNS
    acts_on = any(not key.heads.isdisjoint(sheet.stems(at + 1)) for key in sheet.resource.keys)
    noun = keyed or sheet.word(at) in KNOWN_VERBS or sheet.word(at + 1) in ("of", "for", "'s")
    return "count" in clause.asks or (noun and not acts_on and sheet.word(at + 2) != "=")


def _names_container(sheet: Sheet, thing: Mention) -> bool:
    """To create bucket b is not to create something in it."""
    resource = sheet.resource
    outer = {head for key in resource.keys if key is not resource.target for head in key.heads} - set(
        resource.subject[-1:]
    )
    said = {
        word
        for at in range(thing.first, thing.last + 1)
        for word in sheet.stems(at)[-1:]
        if at not in sheet.spent
    }
    return bool(said & outer) and said.isdisjoint(
        {*resource.subject[-1:], *resource.returns, *(resource.target.heads if resource.target else ())}
    )


def _is_its_place(sheet: Sheet) -> bool:
    """ "Add a note to run 7" makes no run."""
    return (
        any(
            m.role in ("place", "value")
            and _names_subject(sheet, m)
            and sheet.word(m.lead) in ("to", "on", "of", "from", "in")
            for m in sheet.mentions
        )
        and sheet.resource.subject[-1:] != ()
        and not _takes_members(sheet)
    )


def _takes_members(sheet: Sheet) -> bool:
    return (
        any(
            is_plural(sheet.word(at))
            for at in sheet.positions
            if sheet.stems(at)[-1:] == sheet.resource.subject[-1:]
        )
        or sheet.resource.target is not None
    )


def says_subject(sheet: Sheet) -> bool:
    """Whether the request names what the route acts on or returns, by its noun, its verb or its id."""
    resource = sheet.resource
    target = resource.target
    if target and sheet.is_set(target.slot) and not sheet.guessed and target.slot.kind != "path":
        return True
    said = {
        word
        for at in sheet.positions
        if at not in sheet.spent or sheet.is_verb(at)
        for word in (*sheet.stems(at), stem(sheet.word(at).removeprefix("un")))
    }
    if resource.returns_people and not {"who", "who's"}.isdisjoint(map(sheet.word, sheet.positions)):
        return True
    # To add bob to a team is to add a member, though that goes without saying.
    if (
        target
        and target.is_person
        and sheet.is_set(target.slot)
        and len(resource.keys) > 1
        and _names_its_place(sheet)
    ):
        return True
    places = {word for key in resource.keys for noun in key.nouns for word in noun}
    telling = (
        (resource.verbs | resource.returns)
        - _GENERAL
        - COMMON
        - places
        - (set() if resource.changes else sheet.reads.family.keyed - resource.returns)
    )
    return not said.isdisjoint(
        (*resource.subject[-1:], "".join(resource.subject) or "?")
    ) or not telling.isdisjoint(said)


def _names_its_place(sheet: Sheet) -> bool:
    holder = sheet.resource.keys[-2].heads
    led = (m for m in sheet.mentions if sheet.word(m.lead) in ("to", "from"))
    return sheet.resource.subject[-1:] == (stem("member"),) and any(
        not holder.isdisjoint(sheet.stems(at)) for m in led for at in range(m.first, m.last + 1)
    )


_GENERAL = frozenset(
    stem(verb)
    for verb, action in KNOWN_VERBS.items()
    if action in (*READS, Action.CREATE, Action.DELETE) or verb in _EDITING
)


def objection(sheet: Sheet) -> str | None:
    """Why a write must not be planned. The reason never repeats the request, whose text may be secret."""
    resource, route = sheet.resource, sheet.resource.route
    if not resource.writes or resource.action in READS:
        return None
    wonders = any(clause.mood == "wonder" for clause in sheet.clauses)
    if not (
        sheet.served
        or (sheet.implied and resource.action is Action.CREATE)
        or _is_ordered_without_verb(sheet)
    ):
        if wonders or (
            resource.changes and not orders(sheet) and any(c.mood == "question" for c in sheet.clauses)
        ):
            return f"{route.id} writes, and the request only asks about that; word it as an order to run it"
        if resource.changes or any(clause.negated for clause in sheet.clauses):
            return f"{route.id} writes, and no verb of the request orders what it does"
    if not resource.changes:
        return None
    if (
        resource.action is Action.DELETE
        and resource.grounded
        and not says_subject(sheet)
        and not sheet.guessed
        and resource.segments
        and not resource.target
    ):
        return f"{route.id} deletes something that the request does not name"
    if _is_bulk(sheet) and _EVERY.isdisjoint(map(sheet.word, sheet.positions)):
        return f"{route.id} acts on a whole list, and the request does not say all"
    complete = not (sheet.binding.missing(route) or sheet.binding.spare)
    if complete and (unset := _nothing_set(sheet)):
        return f"{route.id} would change nothing; give a value for one of: {some(unset)}"
    return None


def _is_ordered_without_verb(sheet: Sheet) -> bool:
    """A script with no spaces has its verb inside a token, and "I need a new key" has none."""
    resource = sheet.resource
    for clause in sheet.clauses:
        if clause.mood == "order" and clause.verb is None:
            asked = actions_of(clause)
            if resource.action in asked or not (
                resource.action is Action.DELETE or asked & {*READS, Action.DELETE}
            ):
                return True
        elif clause.mood == "fragment" and clause.verb is None and resource.action is not Action.DELETE:
            wishes = not {"need", "want", "like"}.isdisjoint(
                sheet.worded.sentence.lowers[clause.first : clause.last]
            )
            thing = object_of(sheet, clause)
            new = thing and sheet.word(thing.first) == "new" and _names_subject(sheet, thing)
            if not resource.grounded or (resource.action is Action.CREATE and wishes and new):
                return True
    return False


def _is_bulk(sheet: Sheet) -> bool:
    resource = sheet.resource
    if resource.method not in ("DELETE", "PATCH") or resource.target or not resource.segments:
        return False
    single = sheet.reads.family.by_path.get((*resource.segments, HOLE), ())
    return any(other.method == resource.method for other in single)


def _nothing_set(sheet: Sheet) -> list[str]:
    """What an update could change, when it is only told which thing to change."""
    resource, binding = sheet.resource, sheet.binding
    edits = (
        resource.method == "PATCH"
        or not _EDITS.isdisjoint(resource.route.endpoint.name.lower().split("_"))
        or any(stem(verb) in resource.verbs for verb in _EDITS)
    )
    if resource.action is not Action.UPDATE or not edits:
        return []
    if resource.method:
        changes = [name for name, p in resource.route.parameters.items() if p.location.startswith("body")]
    else:
        changes = [slot.name for slot in resource.settable if not slot.parents and slot.kind != "id"]
    given = {*binding.values, *(lookup.argument[0] for lookup in binding.lookups if lookup.argument)}
    changed = {slot.path[0] for slot in sheet.filled} | sheet.given
    return changes if given and changed.isdisjoint(changes) else []
