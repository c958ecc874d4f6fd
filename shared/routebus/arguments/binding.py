"""Deciding which mention fills which slot."""

from collections.abc import Callable, Mapping

from routebus.arguments.pairing import Pairing
from routebus.arguments.sentence import Mention, Sentence
from routebus.arguments.words import word_set

WRITE_SCORE = 0.5
"""What a value must score in a write. A read needs more than zero."""

WRITE_MARGIN = 1.0
"""How far, in a write, a value must be ahead of any other that is left for the same parameter."""

_ALTERNATIVES = word_set(", and or & to through maybe also")


def best_first(paired: list[Pairing], accepts: Callable[[Pairing], bool]) -> list[Pairing]:
    """The best pairings that score above zero, using each slot and each stretch of the request once."""
    chosen: list[Pairing] = []
    for pairing in sorted((p for p in paired if p.score > 0), key=_rank):
        if not any(_clash(pairing, other) for other in chosen) and accepts(pairing):
            chosen.append(pairing)
    return chosen


def bind(
    sentence: Sentence,
    paired: list[Pairing],
    weights: Mapping[str, float],
    accepts: Callable[[Pairing], bool],
    *,
    writes: bool,
) -> list[Pairing]:
    for pairing in paired:
        pairing.score = sum(map(weights.__getitem__, pairing.evidence))
    chosen = best_first(paired, accepts)
    if not writes:
        return chosen
    unused = [p for p in paired if not any(_overlap(p.mention, used.mention) for used in chosen)]
    return [
        winner
        for winner in chosen
        if winner.score >= WRITE_SCORE and not any(_is_rival(sentence, winner, other) for other in unused)
    ]


def _rank(pairing: Pairing) -> tuple[float, int]:
    return -round(pairing.score, 6), pairing.mention.first


def _clash(one: Pairing, two: Pairing) -> bool:
    a, b = one.slot, two.slot
    if a.parent == b.parent and (a.name in (b.name, b.partner) or b.name == a.partner):
        return True
    if (a.parent == b.name and not b.parent) or (b.parent == a.name and not a.parent):
        return True
    return _overlap(one.mention, two.mention)


def _overlap(one: Mention, two: Mention) -> bool:
    return one.start < two.end and two.start < one.end


def _is_rival(sentence: Sentence, winner: Pairing, other: Pairing) -> bool:
    """Another value that is nearly as likely, or is listed with this one: "issues 4 and 5"."""
    if other.slot is not winner.slot or other.value == winner.value:
        return False
    if other.score > max(winner.score - WRITE_MARGIN, 0):
        return True
    one, two = sorted((winner.mention, other.mention), key=lambda mention: mention.first)
    between = sentence.lowers[one.last + 1 : two.first]
    alike = one.kind == two.kind and not {"echo", "everyday"} & set(other.evidence)
    return alike and bool(between) and _ALTERNATIVES.issuperset(between)
