"""Deciding which mention fills which slot."""

from collections.abc import Callable, Mapping
from itertools import islice

from routebus.arguments.pairing import Pairing
from routebus.arguments.slots import Slot
from routebus.reading.tokens import Sentence, Value
from routebus.text.words import word_set

WRITE_SCORE = 0.5
"""What a value must score in a write. A read needs more than zero."""

WRITE_MARGIN = 1.0
"""How far, in a write, a value must be ahead of any other that is left for the same parameter."""

_RETRIES = 4
_ALTERNATIVES = word_set(", and or & to through maybe also")


def best_call(paired: list[Pairing]) -> list[Pairing]:
    """Pairings that score above zero and most in sum, using each slot and each stretch of the request once.

    The best go first. Then each of the few best losers is tried in first place, which undoes a swap.
    """
    ranked = sorted((p for p in paired if p.score > 0), key=_rank)
    best = _in_turn(ranked)
    for loser in list(islice((p for p in ranked if p not in best), _RETRIES)):
        other = _in_turn([loser, *ranked])
        if sum(p.score for p in other) > sum(p.score for p in best) + 1e-6:
            best = other
    return best


def _in_turn(ranked: list[Pairing]) -> list[Pairing]:
    chosen: list[Pairing] = []
    filled, starts = set[Slot](), set[int]()
    for pairing in ranked:
        if pairing.slot in filled or pairing.mention.start in starts:
            continue
        for other in chosen:
            if _clash(pairing, other):
                break
        else:
            chosen.append(pairing)
            filled.add(pairing.slot)
            starts.add(pairing.mention.start)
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
        # Rounded: Python versions add floats differently, and a replay must agree.
        pairing.score = round(sum(map(weights.__getitem__, pairing.evidence)), 6)
    chosen = best_call([p for p in paired if p.score > 0 and accepts(p)])
    if not writes:
        return chosen
    unused = [p for p in paired if not any(_overlap(p.mention, used.mention) for used in chosen)]
    return [
        winner
        for winner in chosen
        if winner.score >= WRITE_SCORE and not any(_is_rival(sentence, winner, other) for other in unused)
    ]


def _rank(pairing: Pairing) -> tuple[float, int]:
    return -pairing.score, pairing.mention.first


def _clash(one: Pairing, two: Pairing) -> bool:
    a, b = one.slot, two.slot
    if a.parents == b.parents and (a.name in (b.name, b.partner) or b.name == a.partner):
        return True
    if a.parents[: len(b.path)] == b.path or b.parents[: len(a.path)] == a.path:
        return True
    return _overlap(one.mention, two.mention)


def _overlap(one: Value, two: Value) -> bool:
    return one.start < two.end and two.start < one.end


def _is_rival(sentence: Sentence, winner: Pairing, other: Pairing) -> bool:
    """Another value that is nearly as likely, or is listed with this one: "issues 4 and 5"."""
    if other.slot is not winner.slot or other.value == winner.value:
        return False
    if "changed" in winner.evidence and sentence.lowers[other.mention.first - 1] == "from":
        return False  # the old value, in "change the color from red to blue"
    if other.score > max(round(winner.score - WRITE_MARGIN, 6), 0):
        return True
    one, two = sorted((winner.mention, other.mention), key=lambda mention: mention.first)
    between = sentence.lowers[one.last + 1 : two.first]
    alike = one.kind == two.kind and not {"echo", "everyday"} & set(other.evidence)
    return alike and bool(between) and _ALTERNATIVES.issuperset(between)
