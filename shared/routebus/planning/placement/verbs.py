"""Whether a route does what a clause's verb asks, and whether the request names the route's thing."""

from itertools import dropwhile

from routebus.planning.placement.references import is_person
from routebus.planning.placement.resources import HOLE
from routebus.planning.placement.sheet import Sheet
from routebus.reading.clauses import actions_of
from routebus.text.actions import ALSO_NOUNS, FOREIGN_VERBS, KNOWN_VERBS, READS, SAME_VERB, Action
from routebus.text.lexicon import COMMON, NAME_FIELDS
from routebus.text.words import is_plural, stem, stem_set, stems, word_set, words
from routebus_contracts.analysis import Clause, Mention

_EDITING = word_set(
    """update edit change modify set patch put adjust alter mark make turn switch bump raise lower increase
    decrease move rename retitle replace reschedule toggle add give grant attach configure flag use
    promote demote write"""
)
_ADDING = word_set("add make give put attach grant")
_MAKING = word_set(
    "give grant put attach set leave write log record generate spin provision invite fire raise"
)
_CREATING = word_set("create make new open add register")
_SENDING = word_set("send post upload submit insert put give grant attach set leave write log record book")
# "Start a job" makes one, and "start job 7" does not.
_SETTING_OFF = word_set("start publish submit")
_NAMES = NAME_FIELDS | stem_set("login username filename tag")
_APPENDING = word_set("add insert put attach")
_REACHING = word_set("email mail contact")
_EMPTYING = word_set("clear wipe truncate")
_DELETING = word_set("expire retire unset")
_INTO = (["to", "the"], ["into", "the"], ["to"], ["into"])
_SPECIFIC = frozenset(stem(verb) for verb, action in KNOWN_VERBS.items() if action is Action.OTHER)
_GENERAL = COMMON.union(
    stem(verb)
    for verb, action in KNOWN_VERBS.items()
    if action in (*READS, Action.CREATE, Action.DELETE) or verb in _EDITING
)

DETAILING = word_set(
    """use set include name call title make mark give add keep put place ensure leave change assign limit
    start return specify provide allow rename"""
)
"""These add detail to another order, as in "Name it ada" and "Use the default region"."""


def mark_served(sheet: Sheet) -> None:
    resource, done = sheet.resource, list[int]()
    for clause, at in sheet.orders:
        if at in sheet.refused or (resource.changes and resource.grounded and _is_a_noun(sheet, clause, at)):
            sheet.served.discard(at)
        elif resource.action is Action.CREATE and at == sheet.orders[0][1] and clause.asks == ["change"]:
            sheet.served.discard(at)  # to disable a thing is not to make a disabled one
            done += [at] if _does(sheet, clause, at) else []
        elif _is_its_value(sheet, at):
            sheet.served.add(at)
        elif _does(sheet, clause, at):
            done.append(at)
    # An update can make several changes. Any other write does one thing, so it serves one verb.
    single = resource.changes and resource.grounded and resource.action is not Action.UPDATE
    main = max(done, key=lambda at: stem(sheet.word(at)) in resource.leading, default=0)
    sheet.served.update(at for at in done if not single or sheet.word(at) == sheet.word(main))
    for clause, at in sheet.orders if sheet.served or not resource.changes else ():
        if sheet.word(at) in DETAILING and at not in sheet.refused and _is_detail(sheet, clause):
            sheet.served.add(at)


def _is_its_value(sheet: Sheet, at: int) -> bool:
    """Whether the verb became one of a parameter's fixed values, or only names the value after it."""
    resource, placed = sheet.resource, sheet.said_at.items()
    fixed = any(n == at and (slot.options or slot.type == "boolean") for slot, n in placed)
    labels = at != sheet.orders[0][1] and any(
        at < n <= at + 4 and stem(sheet.word(at)) in stems(slot.name) for slot, n in placed
    )
    return resource.changes and (labels or (fixed and resource.action is not Action.CREATE))


def _is_detail(sheet: Sheet, clause: Clause) -> bool:
    """A later clause that gives a value but no key is about the same thing."""
    tokens = range(clause.first, clause.last + 1)
    keyed = any(sheet.said_at.get(key.slot) in tokens for key in sheet.resource.keys[-1:])
    placed = not sheet.spent.isdisjoint(tokens)
    return clause is not sheet.clauses[0] and placed and not (keyed and sheet.resource.changes)


def _is_a_noun(sheet: Sheet, clause: Clause, at: int) -> bool:
    """As in "order 5" and "star count", while "label issue 4" is an order."""
    keyed = not sheet.reads.family.keyed.isdisjoint(sheet.stems(at))
    if sheet.word(at + 1) == "of" and sheet.word(at) != "dispose":
        return True
    if (*sheet.stems(at), *sheet.stems(at + 1)) in sheet.reads.family.phrases and _is_bare(sheet, clause, at):
        return True
    if at in sheet.commands:
        return False
    if clause.mood != "fragment":
        return keyed and sheet.word(at + 1).lstrip("#").isdigit() and sheet.word(at) in ALSO_NOUNS
    acts_on = any(not key.heads.isdisjoint(sheet.stems(at + 1)) for key in sheet.resource.keys)
    acts_on |= (*sheet.stems(at), *sheet.stems(at + 1)) in sheet.resource.pairs and sheet.stems(at)[
        0
    ] in sheet.resource.leading
    noun = keyed or sheet.word(at) in KNOWN_VERBS or sheet.word(at + 1) in ("of", "for", "'s")
    return "count" in clause.asks or (noun and not acts_on and sheet.word(at + 2) != "=")


def _is_bare(sheet: Sheet, clause: Clause, at: int) -> bool:
    """Whether nothing but its place makes the word a verb."""
    return clause.mood == "fragment" or stem(sheet.word(at)) not in sheet.resource.leading


def _does(sheet: Sheet, clause: Clause, at: int) -> bool:
    resource, word, asked = sheet.resource, sheet.word(at), actions_of(clause)
    action, said = resource.action, stem(word)
    if not resource.changes:
        return _reads(sheet, asked, said)
    if asked and asked <= set(READS):
        return said in resource.verbs
    if not resource.grounded or word in FOREIGN_VERBS or not word.isascii():
        near = Action.DELETE not in asked and action is not Action.DELETE
        return action in asked or said in resource.own or not asked or (near and not resource.grounded)
    ending = words("".join(resource.segments[-1:]))[:1]
    if (
        Action.CREATE in asked
        and ending
        and KNOWN_VERBS.get(ending[0]) is Action.DELETE
        and word not in ending
    ):
        return False  # a POST to `/clear` makes nothing
    thing = sheet.object_of(clause)
    if _makes_something_else(sheet, word, thing):
        return False
    if action is Action.CREATE and said in resource.subject[-1:] and _is_for_another(sheet, at):
        return False
    if action is Action.CREATE and clause is not sheet.orders[0][0] and sheet.word(at + 1) in ("it", "them"):
        return False  # one call makes the thing, and does not also do this to it
    if (
        (not asked or (action in (Action.UPDATE, Action.DELETE) and action not in asked))
        and _is_its_noun(sheet, said)
        and (action is not Action.CREATE or said not in resource.subject[-1:])
        and said not in resource.leading
    ):
        return False  # to run a job is not to edit or delete a run
    if not asked and action is not Action.CREATE and said in _its_object(sheet):
        return False  # to request something is not to edit or approve a leave request
    if word in _REACHING and not (
        said in resource.leading or stem("send") in resource.verbs | resource.described
    ):
        return False  # to email someone is not to add an address
    if word == "flag" and said not in resource.verbs and not _says_a_state(sheet):
        return False  # only "flag it as done" says what is to change
    if not resource.verbs.isdisjoint((said, *SAME_VERB.get(said, ()))):
        return True
    if action is Action.DELETE:
        undone = word.startswith("un") and stem(word[2:]) in resource.own
        empties = word in _EMPTYING and resource.target is not None
        deletes = Action.DELETE in asked and not empties and (word != "cancel" or _can_only_go(sheet))
        return undone or deletes or word in _DELETING
    named = thing is not None and sheet.names(thing, resource.subject[-1:])
    article = sheet.word(thing.first - 1) if thing and named else ""
    if (
        action is Action.CREATE
        and article in ("the", "that", "my", "our")
        and word not in _CREATING | _SENDING
    ):
        return False  # the thing exists already
    if (
        word in _SETTING_OFF
        and thing
        and not {"a", "an", "new"}.intersection(map(sheet.word, (thing.first - 1, thing.first)))
    ):
        return False
    if said in resource.subject[-1:]:
        return action is not Action.UPDATE
    if word in ("rename", "retitle"):
        return action is not Action.CREATE and _sets_a_name(sheet)
    if action is Action.UPDATE:
        adds_one = named and word == "add" and resource.method != "PUT" and resource.target is not None
        return word in _EDITING and not (adds_one or (word in _ADDING and article in ("a", "an")))
    specific = not _SPECIFIC.isdisjoint(resource.verbs)
    if (
        word in ("set", "put")
        and article not in ("a", "an")
        and sheet.word(at + 1) != "up"
        and _can_be_edited(sheet)
    ):
        return False
    if word in _APPENDING and action is Action.OTHER and stem("overwrite") in resource.described:
        return False
    if Action.CREATE in asked or word in _MAKING:
        return action is Action.CREATE or (not resource.target and (named or not specific))
    if word in ("change", "set") and named and stem("reset") in resource.verbs:
        return any(slot.words <= set(resource.subject) for slot in sheet.filled)
    spoken = {each for n in sheet.positions for each in sheet.stems(n)}
    return (
        action is Action.OTHER and word in _EDITING and not (specific or resource.naming.isdisjoint(spoken))
    )


def _sets_a_name(sheet: Sheet) -> bool:
    """Or else changes nothing yet, so that the refusal asks for the name."""
    changed = sheet.filled.difference(key.slot for key in sheet.resource.keys)
    return not changed or any(slot.words & _NAMES or slot.kind == "path" for slot in changed)


def _reads(sheet: Sheet, asked: frozenset[Action], said: str) -> bool:
    resource = sheet.resource
    own = resource.leading if resource.reads and resource.route.endpoint.description else resource.own
    known = bool(asked) or not (resource.grounded and resource.reads)
    if (known and asked <= set(READS)) or said in own or not (resource.reads or resource.grounded):
        return True
    # Nothing says what an unclassified tool does but its words.
    return not resource.reads and (Action.DELETE not in asked or said in resource.described)


def _is_its_noun(sheet: Sheet, said: str) -> bool:
    resource = sheet.resource
    nouns = {word for key in resource.keys for noun in key.nouns for word in noun}
    return said in nouns or (said in resource.subject and said in sheet.reads.family.keyed)


def _says_a_state(sheet: Sheet) -> bool:
    chosen = any(slot.options or slot.type == "boolean" for slot in sheet.filled)
    return chosen or "as" in map(sheet.word, sheet.positions)


def _its_object(sheet: Sheet) -> set[str]:
    """The words after the verb in the name of a route for one thing, unless they say what it does."""
    resource = sheet.resource
    named = words(resource.route.endpoint.name) if resource.keys else []
    after = dropwhile(lambda word: KNOWN_VERBS.get(word) is not resource.action, named)
    return set(map(stem, after)).difference(resource.leading, stems("".join(resource.segments[-1:])))


def _is_for_another(sheet: Sheet, at: int) -> bool:
    """To "label it" is not to make a label, unless the route is for the thing that "it" means."""
    keyed = {head for key in sheet.resource.keys for head in key.heads}
    meant = next((each.nouns for each in sheet.known if each.acted_on), None)
    return sheet.word(at + 1) in ("it", "them") and meant is not None and keyed.isdisjoint(meant)


def _can_be_edited(sheet: Sheet) -> bool:
    """Then to set one of these things is not to make one."""
    items = sheet.reads.family.by_path.get((*sheet.resource.segments, HOLE), ())
    return any(each.action is Action.UPDATE for each in items)


def _can_only_go(sheet: Sheet) -> bool:
    """To cancel a thing is to delete it only where nothing else can be done to it."""
    own = sheet.resource.segments
    near = (each for each in sheet.reads.family.resources.values() if each.segments[: len(own)] == own)
    return bool(own) and all(each is sheet.resource or not each.changes for each in near)


def _makes_something_else(sheet: Sheet, word: str, thing: Mention | None) -> bool:
    resource = sheet.resource
    subject, target = resource.subject[-1:], resource.target
    if thing and resource.action is Action.CREATE and subject and not (target or sheet.names(thing, subject)):
        # "Add a note to run 7" makes no run, but "add bug to the labels" adds a label.
        places = [m for m in sheet.mentions if sheet.word(m.lead) in ("to", "on", "of", "from", "in")]
        several = any(is_plural(sheet.word(at)) for at in sheet.positions if sheet.stems(at)[-1:] == subject)
        if not several and any(m.role in ("place", "value") and sheet.names(m, subject) for m in places):
            return True
    if (
        resource.action is Action.CREATE
        and target
        and _is_destination(sheet, target.heads)
        and target.heads >= set(subject)
    ):
        return True
    if thing is None:
        return False
    # To create bucket b is not to create something in it.
    outer = {head for key in resource.keys if key is not target for head in key.heads}
    own = {*subject, *resource.returns, *(target.heads if target else ())}
    if word in ("create", "open", "new") and sheet.word(thing.first - 1) in ("a", "an") and resource.segments:
        outer |= sheet.reads.family.keyed
    creates = resource.action is not Action.UPDATE and word in _CREATING
    return creates and sheet.names(thing, outer - own) and not sheet.names(thing, own)


def _is_destination(sheet: Sheet, nouns: frozenset[str]) -> bool:
    """Whether the thing is where something is put, as in "add her to the chess group"."""
    led = (m for m in sheet.mentions if sheet.worded.sentence.lowers[m.lead : m.first][-2:] in _INTO)
    return any(sheet.names(mention, nouns) for mention in led)


def says_subject(sheet: Sheet) -> bool:
    """Whether the request names what the route acts on or returns, by its noun, its verb or its id."""
    resource, target = sheet.resource, sheet.resource.target
    identified = target and sheet.is_set(target.slot) and not sheet.guessed and target.slot.kind != "path"
    if identified or (resource.changes and _names_its_group(sheet)):
        return True
    if resource.subject and sheet.says([resource.subject]):
        return True
    if resource.returns_people and not {"who", "who's"}.isdisjoint(map(sheet.word, sheet.positions)):
        return True
    spoken = [at for at in sheet.positions if at not in sheet.spent or sheet.is_verb(at)]
    said = {word for at in spoken for word in (*sheet.stems(at), stem(sheet.word(at).removeprefix("un")))}
    said = said.union(
        *(SAME_VERB.get(stem(sheet.word(at)), ()) for _, at in sheet.orders if resource.changes)
    )
    telling = (resource.verbs | resource.returns).difference(
        _GENERAL, *(n for k in resource.keys for n in k.nouns)
    )
    if not resource.changes:
        telling -= sheet.reads.family.keyed - resource.returns
    return not said.isdisjoint({*resource.subject[-1:], "".join(resource.subject) or "?", *telling})


def _names_its_group(sheet: Sheet) -> bool:
    """To add bob to a team is to add a member, though that goes without saying."""
    resource = sheet.resource
    groups = [key for key in resource.keys if not key.is_person]
    if not groups or resource.subject[-1:] not in ((stem("member"),), (stem("user"),)):
        return False
    led = (m for m in sheet.mentions if sheet.word(m.lead) in ("to", "from", "out"))
    return any(map(is_person, sheet.filled)) and any(
        sheet.names(mention, groups[-1].heads) for mention in led
    )
