"""A route seen as something done to a thing, and a tool as the things that it knows."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, pairwise

from routebus.arguments.form import Form, form_of
from routebus.arguments.slots import Slot
from routebus.base.cached import cached_property
from routebus.catalog.overrides import effects, is_search, settings_for
from routebus.catalog.routes import Route
from routebus.planning.placement.records import Field, Records, core, records_of
from routebus.ranking.documents import ADMIN, DEPRECATED, MAX_TEXT_CHARS, OWN, YES_OR_NO, Profile
from routebus.ranking.index import Index
from routebus.text.actions import ALSO_NOUNS, KNOWN_VERBS, READS, Action
from routebus.text.lexicon import COMMON, PEOPLE
from routebus.text.words import STOP_WORDS, is_plural, stem, stem_set, stems, terms, word_set, words

Noun = tuple[str, ...]

HOLE = "{}"
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_POSSESSIVE = re.compile(r"\b\w++['’]s?(?!\w)")
_SUMMARY_END = re.compile(r"[.!?]\s|\n")
_IDS = stem_set("id gid uuid sid guid index number iid key slug name pk")
_NO_THING = stem_set("api v rest json all filter latest current me by with index info")
_SAYS_KIND = re.compile(r"\bids? of (?:the |an? )?([a-z]+)\b(?! [a-z]+ to)|\b([a-z]+) ids?\b")
_LOCATING = word_set("of in for on from that by to within across")
_WRITING = word_set("write commit save store push upsert")
_HOLDERS = word_set("owner namespace")
_OWNING = tuple((noun,) for noun in terms("org user account"))


@dataclass(frozen=True, eq=False)
class Key:
    """A parameter that says which thing is meant. It fills segment `at` of the path, if there is one."""

    slot: Slot
    nouns: tuple[Noun, ...]
    at: int

    @cached_property
    def heads(self) -> frozenset[str]:
        return frozenset(noun[-1] for noun in self.nouns)

    @cached_property
    def is_person(self) -> bool:
        return not PEOPLE.isdisjoint(self.heads)


class Resource:
    """`subject` is the thing that the route acts on or returns.

    A route is `grounded` when it can be called or has a path. It `changes` something when it is no read by
    any sign; an unclassified `convert_time` may write as far as policy knows, yet it answers a question.
    """

    def __init__(self, profile: Profile, index: Index) -> None:
        self.route, self.action, self.marks = profile.route, profile.action, profile.marks
        endpoint, tool = self.route.endpoint, self.route.tool
        self.method = (endpoint.method or "").upper()
        self.grounded = bool(endpoint.path) or "transport" in tool.execution_metadata
        read_only, destructive = effects(self.route, index.routes)
        # An unclassified route counts as a write when there is a way to call it.
        called = "transport" in tool.execution_metadata
        self.writes = bool(destructive) or called if read_only is None else not read_only
        # A server's own word that a tool writes gives no authority, but is reason enough for care.
        hints = endpoint.metadata.get("annotations")
        admits = isinstance(hints, dict) and hints.get("readOnlyHint") is False
        if (
            self.action is Action.UNKNOWN
            and self.writes
            and (admits or not _WRITING.isdisjoint(words(endpoint.name)))
        ):
            self.action = Action.OTHER
        self.changes = self.writes and self.action not in (*READS, Action.UNKNOWN)
        self.reads = bool(read_only) or (self.grounded and self.action in READS)
        self.repeatable = not self.writes or is_search(self.route, index.routes)
        self.aliases = [*endpoint.operation_aliases, *settings_for(self.route, index.routes).aliases]
        self.raw = [part for part in (endpoint.path or "")[:MAX_TEXT_CHARS].split("/") if part]
        self.segments = tuple(HOLE if "{" in part else part.removesuffix(".json") for part in self.raw)
        self.subject = self._subject()
        self.has_items = False
        self.other_words: Callable[[], Mapping[str, frozenset[str]]] = dict

    def _subject(self) -> Noun:
        """The last part of the path that names a thing, else the name less its verbs."""
        literal = [part for part in reversed(self.segments) if part != HOLE and not _is_a_way(part)]
        for text in (*literal, self.route.endpoint.name):
            said = words(text)
            nouns = [w for w in said if w not in KNOWN_VERBS or w in ALSO_NOUNS - {"new", "set", "put"}]
            if not self.segments and len(nouns) > 1 and nouns[0] == said[0] and said[0] in ALSO_NOUNS:
                nouns = nouns[1:]
            cut = nouns[: nouns.index("by")] if "by" in nouns else nouns
            found = tuple(t for t in terms(" ".join(cut)) if t not in _NO_THING and not t.isdigit())
            if found:
                return found
        return ()

    @cached_property
    def form(self) -> Form:
        return form_of(self.route)

    @cached_property
    def records(self) -> Records:
        return records_of(self.route, frozenset(self.subject))

    @cached_property
    def lists(self) -> bool:
        named = words(self.route.endpoint.name)
        if self.route.endpoint.output_schema.get("type") in ("integer", "number", "boolean"):
            return False
        if not (
            self.segments
            or self.action is Action.LIST
            or any(w in ("list", "search") or is_plural(w) for w in named)
        ):
            return False  # a tool's blocks of content are no list of things
        collects = self.has_items and self.method == "GET" and not (self.is_own or self.target)
        return not self.changes and (
            collects
            or self.records.lists
            or self.action is Action.LIST
            or words(self.route.endpoint.name)[-1:] == ["list"]
        )

    @property
    def is_own(self) -> bool:
        return bool(self.marks & OWN)

    @cached_property
    def returns_people(self) -> bool:
        said = (*self.subject[-1:], *terms(self.records.title)[-1:])
        return not PEOPLE.isdisjoint(said) or bool(self.records.called("login")) or (self.is_own and not said)

    @property
    def is_variant(self) -> bool:
        return bool(self.marks & (ADMIN | DEPRECATED))

    @cached_property
    def summary(self) -> str:
        return _SUMMARY_END.split(self.route.endpoint.description[:MAX_TEXT_CHARS].strip(), maxsplit=1)[0]

    @cached_property
    def own(self) -> frozenset[str]:
        """The words that name the route."""
        endpoint = self.route.endpoint
        texts = [self.route.tool.key, endpoint.name, *self.segments, *endpoint.tags[:20], self.summary]
        return frozenset(terms(" ".join([*texts, *self.aliases, self.records.title])))

    @cached_property
    def naming(self) -> frozenset[str]:
        """The nouns among them that tell it from other routes."""
        named = (word for word in words(self.route.endpoint.name) if word not in KNOWN_VERBS)
        return frozenset(self.subject).union(terms(" ".join(named))) - _NO_THING

    @cached_property
    def returns(self) -> frozenset[str]:
        """Other words for its subject: the plurals of its summary that are not where the things are."""
        said = words(_POSSESSIVE.sub("its", self.summary))
        ends = next(
            (n for n, word in enumerate(said) if n > 2 and word in _LOCATING and is_plural(said[n - 1])),
            len(said),
        )
        return frozenset(stem(word) for word in said[1:ends] if is_plural(word) and word not in STOP_WORDS)

    @cached_property
    def leading(self) -> frozenset[str]:
        """The verbs that its descriptions open with."""
        found: list[str] = []
        for text in (*self.route.endpoint.description[:300].split("\n\n")[:2], *self.aliases):
            said = [word for word in words(text) if word not in ("this", "endpoint", "method")]
            found += said[:1] + [b for a, b in pairwise(said[1:4]) if a in ("or", "and")]
        return frozenset(stem(word) for word in found if word not in STOP_WORDS)

    @cached_property
    def pairs(self) -> frozenset[tuple[str, str]]:
        """Words that follow one another in its name or summary."""
        said = [stems(text) for text in (self.route.endpoint.name, self.summary)]
        return frozenset(pair for each in said for pair in pairwise(each))

    @cached_property
    def described(self) -> frozenset[str]:
        return frozenset(terms(self.route.endpoint.description[:MAX_TEXT_CHARS]))

    @cached_property
    def verbs(self) -> frozenset[str]:
        """What the route says that it does. A noun of its summary is none: to cancel a merge is no merge."""
        named = words(self.route.endpoint.name) + words("".join(self.segments[-1:]))
        if self.method == "DELETE" or any(KNOWN_VERBS.get(w) is Action.DELETE for w in named):
            named = [w for w in named if KNOWN_VERBS.get(w) is Action.DELETE or w.startswith("un")]
        return self.leading.union(stem(word) for word in named if word not in STOP_WORDS)

    @cached_property
    def keys(self) -> list[Key]:
        """Outermost first."""
        if HOLE not in self.segments:
            return list(self._named_keys()) if self.grounded else []
        by_wire = {
            p.wire_name or name: name for name, p in self.route.parameters.items() if p.location == "path"
        }
        found = []
        for at, part in enumerate(self.raw):
            for wire in _PLACEHOLDER.findall(part):
                slot = self.form.by_path.get((by_wire.get(wire, wire),))
                if slot and not slot.options:
                    found.append(Key(slot, self._nouns(wire, at), at))
        return found

    def _nouns(self, name: str, at: int) -> tuple[Noun, ...]:
        """In `/repos/{owner}/{repo}`, the segment names the last of the run."""
        nouns = [tuple(term for term in terms(name) if term not in _IDS)]
        if name.lower() == "username":
            nouns = [(stem("user"),), *nouns]
        if self.segments[at + 1 : at + 2] != (HOLE,):
            segment = next(
                (part for part in reversed(self.segments[:at]) if part != HOLE and not _is_a_way(part)), ""
            )
            # In `/move_files/{box}`, the segment says what is done.
            acts = nouns[0] and any(word in KNOWN_VERBS and word not in ALSO_NOUNS for word in words(segment))
            nouns.insert(0, () if acts else tuple(term for term in terms(segment) if term not in _NO_THING))
        elif name.lower() in _HOLDERS:
            nouns += _OWNING
        return tuple(dict.fromkeys(filter(None, nouns)))

    def _named_keys(self) -> Iterator[Key]:
        for slot in self.form.slots:
            named = terms(slot.name)
            identifies = words(slot.name)[-1:] in (["id"], ["number"]) and not (slot.many or slot.deep)
            noun = tuple(named[:-1]) or self.subject[-1:]
            if noun and slot.required and identifies and self.action is not Action.CREATE:
                others = sorted(self.other_words().get(noun[-1], ()))
                yield Key(slot, (noun, *((other,) for other in others)), -1)

    @cached_property
    def adjacent_keys(self) -> tuple[Key, ...]:
        """Those that one `owner/name` may fill."""
        return tuple(key for a, b in pairwise(self.keys) if b.at == a.at + 1 for key in (a, b))

    def around(self, key: Key | None) -> list[Key]:
        """The keys that say where the thing of `key` is."""
        return [each for each in self.keys if each is not key and (key is None or each.at <= key.at)]

    @cached_property
    def target(self) -> Key | None:
        """The key of the thing that is acted on, as opposed to where that is."""
        last = self.keys[-1] if self.keys else None
        ends = last and (last.at == len(self.segments) - 1 or not last.heads.isdisjoint(self.subject[-1:]))
        return last if ends else None

    @cached_property
    def settable(self) -> list[Slot]:
        """Where a change puts its values, or a read its filters."""
        keyed = {key.slot for key in self.keys}
        slots = [s for s in self.form.slots if s not in keyed and not s.partner and s.location != "path"]
        bodies = [slot for slot in slots if slot.location.startswith("body")]
        if self.changes:
            return bodies or slots
        return [s for s in slots if s not in self.foreign and not (s.deep and words(s.name)[:1] == ["not"])]

    @cached_property
    def foreign(self) -> frozenset[Slot]:
        """Where a read has a group of filters for each kind of thing, those for the other kinds."""
        groups = {
            name: tuple(terms(name))
            for name in {s.parents[0] for s in self.form.slots if s.parents}
            if is_plural(name)
        }
        own = {tuple(terms(part)) for part in self.segments}
        if self.changes or own.isdisjoint(groups.values()):
            return frozenset()
        return frozenset(s for s in self.form.slots if s.path[0] in groups and groups[s.path[0]] not in own)

    @property
    def is_by_name(self) -> bool:
        """As `/jobs/name/{name}` is."""
        return self.segments[-1:] == (HOLE,) and _is_a_way("".join(self.segments[-2:-1]))

    @cached_property
    def unhiding(self) -> dict[Slot, str | bool]:
        """Filters that by default may leave records out, each with the value that shows them all."""
        single = [slot for slot in self.settable if not (slot.many or slot.parents)]
        states = (slot for slot in single if slot.name.lower() in ("state", "status"))
        found: dict[Slot, str | bool] = {
            s: "all" for s in states if "all" in (s.options or words(s.description))
        }
        return found | {
            slot: True for slot in single if slot.type == "boolean" and slot.name.lower() == "all"
        }

    @cached_property
    def deed(self) -> str:
        """The verb of change that a read's name begins with, if any."""
        first = words(self.route.endpoint.name)[:1]
        acts = (
            bool(first) and KNOWN_VERBS.get(first[0], Action.READ) not in READS and first[0] not in ALSO_NOUNS
        )
        return (
            stem(first[0])
            if acts and self.method == "GET" and not self.lists and stem(first[0]) not in self.subject
            else ""
        )

    @cached_property
    def searches(self) -> Slot | None:
        """The text without which it lists nothing."""
        return next((slot for slot in self.settable if slot.required and slot.kind == "query"), None)

    @cached_property
    def options(self) -> frozenset[frozenset[str]]:
        """The words of each value that a parameter or a field is known to take."""
        holders: list[Slot | Field] = [*self.settable, *self.records.fields]
        return frozenset(stem_set(str(option)) for each in holders for option in each.options)

    @cached_property
    def labels(self) -> frozenset[str]:
        """The words that name a parameter or a field."""
        return frozenset(w for slot in self.settable for w in core(slot.words)) | self.records.words


def _is_a_way(segment: str) -> bool:
    """Whether the segment only says how the thing is identified."""
    return words(segment) in (["name"], ["by", "name"], ["slug"], ["by", "slug"])


class Family:
    """The routes of one tool. It holds no index, since it outlives one."""

    def __init__(self, resources: list[Resource]) -> None:
        self.resources = {each.route: each for each in resources}
        self.by_path: dict[tuple[str, ...], list[Resource]] = {}
        self.by_subject: dict[str, list[Resource]] = {}
        for each in sorted(resources, key=lambda r: (r.is_variant, len(r.segments), r.route.id)):
            self.by_path.setdefault(each.segments, []).append(each)
            if each.subject:
                self.by_subject.setdefault(each.subject[-1], []).append(each)
        self.nouns = frozenset(self.by_subject)
        for each in resources:
            each.other_words = lambda: self.other_words
            items = self.by_path.get((*each.segments, HOLE), ()) if each.segments[-1:] != (HOLE,) else ()
            each.has_items = any(item.method == "GET" for item in items) and bool(each.segments)

    @cached_property
    def other_words(self) -> dict[str, frozenset[str]]:
        """What descriptions call the things that parameters name: a `site_id` may be "the ID of the shop"."""
        seen: dict[str, Counter[str]] = {}
        for parameter in (p for each in self.resources.values() for p in each.route.parameters.values()):
            noun = [term for term in terms(parameter.name) if term not in _IDS][-1:]
            found = _SAYS_KIND.search(parameter.description[:80].lower()) if noun else None
            for word in terms(found[1] or found[2]) if found else ():
                seen.setdefault(word, Counter())[noun[0]] += 1
        others: dict[str, frozenset[str]] = {}
        for word, nouns in seen.items():
            usual, count = nouns.most_common(1)[0]
            if usual != word and count > 1 and 2 * count > nouns.total() and word not in COMMON:
                others[usual] = others.get(usual, frozenset()) | {word}
        return others

    @cached_property
    def title(self) -> frozenset[str]:
        """What the tool calls itself, with the parts of a name such as `ShopHub`."""
        tool = next(iter(self.resources)).tool
        return frozenset(terms(_SUMMARY_END.split(tool.description[:120], maxsplit=1)[0]))

    @cached_property
    def root(self) -> tuple[str, ...]:
        """The start of most paths, if that holds one key: an account or a workspace that all else is in."""
        starts = Counter(path[: path.index(HOLE) + 1] for path in self.by_path if HOLE in path)
        start, count = next(iter(starts.most_common(1)), ((), 0))
        nested = sum(path[: len(start)] == start and path.count(HOLE) > 1 for path in self.by_path)
        most = count >= 0.7 * starts.total() and nested > 2
        return start if most and (*start, HOLE) not in self.by_path else ()

    @cached_property
    def keyed(self) -> frozenset[str]:
        """The nouns whose things have ids in its paths."""
        runs = (pair for path in self.by_path for pair in pairwise(path))
        return frozenset(noun for one, two in runs if two == HOLE != one for noun in terms(one)[-1:])

    @cached_property
    def phrases(self) -> frozenset[tuple[str, str]]:
        """Words that follow one another in the name of a kind of thing, as in "work queue"."""
        parts = {one for path in self.by_path for one, two in pairwise(path) if two == HOLE}
        parts.update(each.segments[-1] for each in self.resources.values() if each.segments and each.reads)
        return frozenset(pair for part in parts for pair in pairwise(terms(part)))

    @cached_property
    def compounds(self) -> frozenset[tuple[str, str]]:
        """Two words that may name one thing, as they come in this order in a path or a summary."""
        found = {pair for path in self.by_path for pair in combinations(terms(" ".join(path))[:12], 2)}
        return frozenset(found.union(*(each.pairs for each in self.resources.values() if each.reads)))

    @cached_property
    def changing(self) -> list[Resource]:
        return [each for each in self.resources.values() if each.changes]

    @cached_property
    def by_action(self) -> dict[Action, list[Resource]]:
        return {
            action: [each for each in self.resources.values() if each.action is action] for action in Action
        }

    @cached_property
    def items(self) -> list[Resource]:
        """The reads of one thing."""
        return [each for each in self.resources.values() if each.reads and each.target]

    @cached_property
    def verbs(self) -> frozenset[str]:
        return frozenset(verb for each in self.changing for verb in each.verbs)


def family_of(index: Index, route: Route) -> Family:
    found: Family | None = index.families.get(key := route.tool.key)
    if found is None:
        profiles = (index.profiles[index.slot(r)] for r in index.snapshot.entries[key].routes.values())
        found = index.families.setdefault(key, Family([Resource(profile, index) for profile in profiles]))
    return found


class Reads:
    """The reads of a family that one request may use."""

    def __init__(self, family: Family, available: Callable[[Route], bool] | None) -> None:
        self.family, self._available = family, available

    def _usable(self, found: list[Resource]) -> list[Resource]:
        reads = [
            each for each in found if each.repeatable and not each.marks & YES_OR_NO and each.method != "HEAD"
        ]
        return [each for each in reads if self._available is None or self._available(each.route)]

    def item(self, of: Resource, key: Key | None = None) -> Resource | None:
        """The read of the thing that `key` identifies; by default, of what `of` changes."""
        if HOLE in of.segments:
            path = of.segments[: key.at + 1] if key else of.segments
            return next(iter(self._usable(self.family.by_path.get(path, []))), None)
        key = key or of.target
        found = self._usable(self.family.by_subject.get(key.nouns[0][-1], [])) if key else []
        return next((r for r in found if not r.lists and r.target and _needs_no_more(r, of)), None)

    def collections(self, of: Resource, nouns: frozenset[str], key: Key | None = None) -> list[Resource]:
        """The lists of such things, likeliest first: one whose place `of` names, and where they are made."""
        beside = of.segments[: key.at] if key and key.at > 0 and of.method != "PUT" else None
        found = [r for noun in sorted(nouns) for r in self._usable(self.family.by_subject.get(noun, []))]
        own = {head for each in of.around(key) for head in each.heads}

        def unlikeliness(each: Resource) -> tuple[bool, bool, int, bool, bool, int]:
            unknown = sum(own.isdisjoint(k.heads) for k in each.keys)
            item = self.family.by_path.get((*each.segments, HOLE), [])
            home = any(other.method == "GET" for other in item)
            return (
                each.segments != beside,
                each.is_variant,
                unknown,
                not home,
                not each.searches,
                -len(each.keys),
            )

        listing = [r for r in found if r.lists and not r.target and r is not of and _is_a_collection(r)]
        return sorted(
            (r for r in listing if all(nouns.isdisjoint(k.heads) for k in r.keys)), key=unlikeliness
        )

    def by_name(self, nouns: frozenset[str]) -> list[Resource]:
        """The reads of one such thing that need nothing but its name."""
        found = (r for noun in sorted(nouns) for r in self._usable(self.family.by_subject.get(noun, [])))
        return [
            r for r in found if r.is_by_name and len(r.keys) == len(r.route.input_schema["required"]) == 1
        ]

    def caller(self) -> Resource | None:
        """The read that says who is asking."""
        people = (r for noun in sorted(PEOPLE) for r in self.family.by_subject.get(noun, []))
        found = [
            r
            for r in people
            if r.is_own and not (r.keys or r.lists) and not is_plural(r.raw[-1] if r.raw else "?")
        ]
        found += [r for r in self.family.resources.values() if words(r.route.endpoint.name)[-1:] in _SELF]
        return next((r for r in self._usable(found) if not r.route.input_schema["required"]), None)


_SELF = (["me"], ["whoami"], ["myself"])


def _is_a_collection(read: Resource) -> bool:
    """Some settings, with a list among them, are none."""
    named = [*words("".join(read.segments[-1:])), *words(read.route.endpoint.name)]
    return (
        not read.records.open
        or read.action is Action.LIST
        or any(map(is_plural, named[:1] if read.segments else named))
    )


def _needs_no_more(read: Resource, call: Resource) -> bool:
    return set(read.route.input_schema["required"]) <= call.route.parameters.keys()
