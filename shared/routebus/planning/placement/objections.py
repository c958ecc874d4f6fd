"""The writes that a request does not ask for at all. They are not even shown, so that nobody completes one.

A reason never repeats the request, whose text may be secret.
"""

from routebus.catalog.changes import some
from routebus.planning.placement.leftovers import Leftover
from routebus.planning.placement.resources import HOLE
from routebus.planning.placement.sheet import Sheet
from routebus.planning.placement.verbs import says_subject
from routebus.reading.clauses import actions_of
from routebus.text.actions import READS, SAME_VERB, Action
from routebus.text.lexicon import EMPTY
from routebus.text.words import is_plural, stem, stem_set, word_set, words
from routebus_contracts.analysis import Mention

_EVERY = word_set("all every everything clear empty purge wipe")
_EDITS = stem_set("update edit modify patch")


def objection(sheet: Sheet, leftovers: list[Leftover]) -> str | None:
    resource = sheet.resource
    if not resource.writes or resource.action in READS:
        return None
    reason = _unordered(sheet)
    if not reason and resource.changes:
        reason = _too_much(sheet) or _nothing_set(sheet) or _other_thing(sheet, leftovers)
    return reason and f"{resource.route.id} {reason}"


def _unordered(sheet: Sheet) -> str | None:
    resource, moods = sheet.resource, {clause.mood for clause in sheet.clauses}
    if sheet.served or (sheet.implied and resource.action is Action.CREATE) or _needs_no_verb(sheet):
        return None
    if "wonder" in moods or (resource.changes and "question" in moods and not sheet.orders):
        return "writes, and the request only asks about that; word it as an order to run it"
    if resource.changes or any(clause.negated for clause in sheet.clauses):
        return "writes, and no verb of the request orders what it does"
    return None


def _needs_no_verb(sheet: Sheet) -> bool:
    """A script with no spaces has its verb inside a token, and "I need a new key" has none."""
    resource, deletes = sheet.resource, sheet.resource.action is Action.DELETE
    for clause in (each for each in sheet.clauses if each.verb is None):
        asked, thing = actions_of(clause), sheet.object_of(clause)
        if clause.mood == "order":
            if resource.action in asked or not (deletes or asked & {*READS, Action.DELETE}):
                return True
        elif clause.mood == "fragment" and not deletes:
            said = sheet.worded.sentence.lowers[clause.first : clause.last]
            new = thing and sheet.word(thing.first) == "new" and sheet.names(thing, resource.subject[-1:])
            wished = new and resource.action is Action.CREATE and {"need", "want", "like"}.intersection(said)
            if wished or not resource.grounded:
                return True
    return False


def _too_much(sheet: Sheet) -> str | None:
    resource, said = sheet.resource, set(map(sheet.word, sheet.positions))
    if "force" in words(resource.route.endpoint.name) and not any(word.startswith("forc") for word in said):
        return "acts by force, which the request does not say"
    if resource.target or not resource.segments:
        return None
    searches = resource.action is Action.DELETE and any(slot.kind == "query" for slot in sheet.filled)
    if searches and said.isdisjoint({*_EVERY, "matching", "match"}):
        return "deletes all that a search finds, and the request does not say all"
    if resource.action is Action.DELETE and not (sheet.guessed or says_subject(sheet)):
        return "deletes something that the request does not name"
    summary = words(resource.summary)[1:3]
    limits = [word for word in summary if word.endswith("ed") or word.startswith("un")]
    if (
        resource.action is Action.DELETE
        and any(map(is_plural, summary))
        and limits
        and said.isdisjoint({*limits, *resource.segments[-1:]})
    ):
        return "deletes only some of these things, which the request does not say"
    single = sheet.reads.family.by_path.get((*resource.segments, HOLE), ())
    bulk = resource.method in ("DELETE", "PATCH") and any(each.method == resource.method for each in single)
    if bulk and said.isdisjoint(_EVERY):
        return "acts on a whole list, and the request does not say all"
    return None


def _nothing_set(sheet: Sheet) -> str | None:
    """An update that is only told which thing to change."""
    resource, binding = sheet.resource, sheet.binding
    edits = resource.method in ("PATCH", "PUT") or not _EDITS.isdisjoint(resource.verbs)
    if resource.action is not Action.UPDATE or not edits or binding.missing(resource.route) or binding.spare:
        return None
    if resource.method:
        changes = [name for name, p in resource.route.parameters.items() if p.location.startswith("body")]
    else:
        changes = [slot.name for slot in resource.settable if not slot.parents and slot.kind != "id"]
    changed = sheet.given.union(slot.path[0] for slot in sheet.filled)
    if changes and changed.isdisjoint(changes) and not _is_the_change(sheet):
        return f"would change nothing; give a value for one of: {some(changes)}"
    return None


def _is_the_change(sheet: Sheet) -> bool:
    """A route to "lock" something needs no value, whatever else it can take."""
    own = sheet.resource.verbs - _EDITS - stem_set("set put change")
    return any(
        not own.isdisjoint(SAME_VERB.get(said := stem(sheet.word(at)), (said,))) for _, at in sheet.orders
    )


def _other_thing(sheet: Sheet, leftovers: list[Leftover]) -> str | None:
    resource, deletes = sheet.resource, sheet.resource.action is Action.DELETE
    objects = (sheet.object_of(clause) for clause in sheet.clauses if clause.verb in sheet.served)
    thing = next(filter(None, objects), None)
    left = [at for each in leftovers for at in range(each.first, each.last + 1) if each.kind != "condition"]
    in_object = [at for at in left if thing and thing.first <= at <= thing.last]
    if deletes and in_object and _is_a_kind(sheet, in_object[0]):
        return (
            "deletes something other than what the request names; "
            "if it is the right route, add that word to its aliases"
        )
    # Whoever completes a delete that leaves words over would delete what was not meant.
    named = resource.target is None or sheet.is_set(resource.target.slot)
    if (
        deletes
        and named
        and any(
            each.kind in ("thing", "filter")
            or (each.kind == "value" and sheet.kind(each.first) == "word")
            or (
                each.kind in ("value", "order")
                and bool(resource.segments)
                and not (resource.target or sheet.filled)
            )
            for each in leftovers
        )
    ):
        return (
            "deletes something, and the request says more of it than the route can take; name just the thing"
        )
    if thing and _is_reversed(sheet, thing):
        return "would take the thing for its place, and the place for the thing"
    if deletes and thing and _is_only_its_place(sheet, thing):
        return "deletes the place that the request names, not the thing in it"
    others = sheet.reads.family.keyed.difference(
        resource.subject, resource.labels, *(k.heads for k in resource.keys)
    )
    last = resource.keys[-1] if resource.keys and not sheet.is_set(resource.keys[-1].slot) else None
    # "The milestone from issue 4" is not one to delete, whichever id is supplied.
    if any(not others.isdisjoint(sheet.stems(at)[-1:]) for at in (left if deletes and last else in_object)):
        return "changes something other than what the request names"
    points = not {"it", "them", "that", "this"}.isdisjoint(map(sheet.word, sheet.positions))
    if last and points and not (thing or sheet.says(last.nouns)):
        return "writes, and the request does not say what it is to act on"
    return None


def _is_reversed(sheet: Sheet, thing: Mention) -> bool:
    """To remove admin from bob is not to remove bob from admin."""
    resource = sheet.resource
    keyed = resource.keys and sheet.guessed and sheet.said_at.get(resource.keys[-1].slot) == thing.first
    members = (sheet.worded.mention_at.get(at) for slot, at in sheet.said_at.items() if slot.many)
    return (
        bool(keyed)
        and resource.action is Action.DELETE
        and any(m and sheet.word(m.lead) == "from" for m in members)
    )


def _is_only_its_place(sheet: Sheet, thing: Mention) -> bool:
    """To remove something from a folder is not to remove the folder."""
    resource, target = sheet.resource, sheet.resource.target
    if not (target and sheet.is_set(target.slot)) or sheet.names(thing, target.heads.union(resource.subject)):
        return False
    where = sheet.worded.mention_at.get(sheet.said_at.get(target.slot, -1))
    located = where is not None and sheet.word(where.lead) in ("from", "in", "inside", "on", "of")
    return (
        located
        and where is not thing
        and sheet.spent.isdisjoint(range(thing.first, thing.last + 1))
        and not sheet.names(thing, resource.own - EMPTY)
    )


def _is_a_kind(sheet: Sheet, at: int) -> bool:
    """A bare word may be the value that is missing, as in "remove bob"; "the README" is a kind of thing."""
    resource, after = sheet.resource, range(at + 1, sheet.worded.mention_at[at].last + 1)
    modifies = any(sheet.stems(n)[-1:] == resource.subject[-1:] for n in after)
    return not modifies and (sheet.word(at - 1) == "the" or not sheet.binding.missing(resource.route))
