"""Finding every mention in a request that a form could use."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from routebus.arguments import lists, names
from routebus.arguments.choices import read_choices
from routebus.arguments.codes import read_codes
from routebus.arguments.dictation import read_dictation
from routebus.arguments.flags import read_flag, read_opposite
from routebus.arguments.form import Form
from routebus.arguments.slots import Slot
from routebus.reading import literals
from routebus.reading.moments import read_moments
from routebus.reading.numbers import mark_coordinates, read_numbers
from routebus.reading.tokens import Sentence, Value


def open_mentions(sentence: Sentence, form: Form, now: datetime | None, writes: bool) -> list[Value]:
    """Mentions that any slot may take. The surer readers go first, and keep their tokens from the others."""
    found: list[Value] = []
    taken: set[int] = set()

    def claim(mentions: Iterable[Value]) -> None:
        for mention in list(mentions):
            found.append(mention)
            if "relative" not in mention.traits:
                taken.update(range(mention.first, mention.last + 1))

    claim(read_moments(sentence, now, writes, zoned="zone" in form.kinds))
    dated = {mention.first for mention in found}
    claim(literals.read_addresses(sentence))
    if "phone" in form.kinds:
        claim(literals.read_phones(sentence))
    if "revision" in form.kinds or "path" in form.kinds:
        claim(literals.read_branches(sentence))
    if "formula" in form.kinds:
        claim(literals.read_formulas(sentence))
    numbers = list(read_numbers(sentence, taken))
    if form.wants_coordinates:
        mark_coordinates(sentence, numbers)
    claim(numbers)
    claim(mention for mention in literals.read_literals(sentence, taken) if mention.first not in dated)
    if form.wants_text:
        found += _spans(sentence, found)
        for kind in ("zone", "currency", "language"):
            if kind in form.kinds:
                found += read_codes(sentence, kind)
        if form.wants_country:
            found += read_codes(sentence, "country")
        taken.update(
            i for mention in found if mention.kind == "moment" for i in range(mention.first, mention.last + 1)
        )
        found += names.read_names(sentence, taken, form.labels)
        found += names.read_phrases(sentence, taken, form.known)
        if "text" in form.kinds or "name" in form.kinds or "query" in form.kinds:
            found += read_dictation(sentence, form.labels, form.named)
    if form.wants_lists:
        found += list(lists.read_lists(sentence, found))
    if form.wants_lists or "object" in form.kinds:
        found += lists.read_json(sentence)
    return [mention for mention in found if mention.kind != "aside"]


def _spans(sentence: Sentence, mentions: list[Value]) -> list[Value]:
    """A number with its unit, as text: "30 minutes"."""
    return [
        sentence.mention("span", mention.first, mention.last + 1)
        for mention in mentions
        if mention.kind == "number" and mention.value.unit and not mention.value.noun
        and mention.value.unit.dimension == "duration" and mention.last + 1 < sentence.size
    ]  # fmt: skip


def own_mentions(sentence: Sentence, form: Form, writes: bool) -> dict[Slot, list[Value]]:
    """Mentions that only one slot can take: its choices, or itself as a flag."""
    found: dict[Slot, list[Value]] = {}
    for slot, mention in read_choices(sentence, form.choices, writes) if form.choices else ():
        found.setdefault(slot, []).append(mention)
    for slot, mentions in found.items():
        found[slot] = list(_longest(mentions))
    if "boolean" in form.kinds:
        said = {word for token in sentence.tokens for word in token.stems}
        for slot in form.slots:
            if slot.kind == "boolean" and not said.isdisjoint(slot.words):
                found[slot] = list(read_flag(sentence, slot, form, writes))
            elif not said.isdisjoint(slot.opposites):
                found[slot] = list(read_opposite(sentence, slot))
    return found


def _longest(mentions: list[Value]) -> Iterator[Value]:
    """Drop "new" inside "like new"."""
    last = -1
    for mention in sorted(mentions, key=lambda own: (own.first, -own.last, own.kind == "option_part")):
        if mention.last > last:
            last = mention.last
            yield mention
