"""Fit the weights in routebus/arguments/weights.py, and validate them by leaving one suite out.

    python -m scripts.fit_arguments DATA [--write]

DATA holds `routing/` and `catalogs/`. The fit is a structured hinge loss over whole calls, minimised by
averaged subgradient steps. It is deterministic.
"""

import argparse
import random
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from routebus.arguments import weights as shipped
from routebus.arguments.binding import best_call
from routebus.arguments.extract import is_valid, sentence_for
from routebus.arguments.form import form_of
from routebus.arguments.pairing import Pairing, pairings
from routebus.reading.tokens import tokenise
from tests.arguments.suites import NOW, PUBLIC, Labelled, figures, suite

FITTED_ON = (*PUBLIC, "requests")
NEVER_FITTED = ("unseen",)
EPOCHS, STEP, DECAY, LEAST = 30, 0.05, 0.03, 0.5
WRONG, MISSED = 1.5, 1.5
"""The margins by which a wrong value must lose, and a right one win."""

FOR = """agent all_words assigned changed count described described_after example excluded fits_exactly
    flag_named flag_stated in_order json known_place label label_after label_in_run label_inside
    label_nearby label_shared list named only_fit only_left option possessor preposition principal
    quoted required said searched side_agrees subject unit_agrees"""
AGAINST = """after_of_other agent_elsewhere beside_pair counted_id echo echo_in_part echo_offered
    everyday extended filler in_a_name in_text introduces label_of_other misfit not_a_folder one_of_list
    opening place_elsewhere run_of_other side_differs unit_differs verbal"""
EITHER = """described_nearby fits_fairly fits_well flag flag_part governed leading named_loosely
    option_part ordinal part phrase piece region region_split relative single spelled trimmed uncut
    unit_unasked verb_object"""
SIGNS = {name: sign for names, sign in ((FOR, 1), (AGAINST, -1), (EITHER, 0)) for name in names.split()}
"""Evidence keeps its sign and starts at 2, so that what the cases seldom show still counts."""

Weights = dict[str, float]


class Example(NamedTuple):
    paired: list[Pairing]
    right: set[Pairing]
    needed: set[Pairing]


def example(labelled: Labelled) -> Example:
    form, labels = form_of(labelled.route), labelled.case.arguments or {}
    sentence = sentence_for(labelled.case.query, tokenise(labelled.case.query), form)
    paired = [
        pairing
        for pairing in pairings(sentence, form, NOW, labelled.writes)
        if not pairing.slot.parents and is_valid(labelled.route, pairing)
    ]
    right = set()
    for pairing in paired:
        slot, value = pairing.slot, pairing.value
        arguments = {slot.name: value[0], slot.partner: value[1]} if slot.partner else {slot.name: value}
        if labelled.judge(arguments).right_values == len(arguments):
            right.add(pairing)
    return Example(paired, right, {p for p in right if None not in labels[p.slot.name]})


def gradient(case: Example, weights: Weights) -> Counter[str]:
    """The evidence of the best right call, less that of the call that most violates the margins."""
    scores = [sum(weights[name] for name in pairing.evidence) for pairing in case.paired]
    found: Counter[str] = Counter()
    for sign, needed, wrong in ((1, 100.0, -100.0), (-1, -MISSED, WRONG)):
        for pairing, score in zip(case.paired, scores, strict=True):
            shift = needed if pairing in case.needed else 0 if pairing in case.right else wrong
            pairing.score = score + shift
        for pairing in best_call(case.paired):
            for name in pairing.evidence:
                found[name] += sign
    return found


def fit(examples: list[Example]) -> Weights:
    weights = {name: 2.0 * sign for name, sign in SIGNS.items()}
    total, order, shuffler = dict.fromkeys(weights, 0.0), examples.copy(), random.Random(0)
    for epoch in range(EPOCHS):
        shuffler.shuffle(order)
        for case in order:
            for name, count in gradient(case, weights).items():
                weights[name] += STEP * count
                if SIGNS[name] and weights[name] * SIGNS[name] < LEAST:
                    weights[name] = LEAST * SIGNS[name]
        for name in weights:
            total[name] += weights[name] if epoch >= EPOCHS // 2 else 0
            weights[name] += DECAY * (2.0 * SIGNS[name] - weights[name])
    return {name: round(value / (EPOCHS // 2), 1) + 0.0 for name, value in total.items()}


def source(weights: Weights) -> str:
    items = " ".join(f'"{name}":\0{value},' for name, value in sorted(weights.items()))
    lines = textwrap.fill(items, 108, initial_indent="    ", subsequent_indent="    ").replace("\0", " ")
    return f'"""{shipped.__doc__}"""\n\nWEIGHTS = {{\n{lines}\n}}  # fmt: skip\n'


def report(
    suites: dict[str, list[Labelled]], examples: dict[str, list[Example]], final: Weights
) -> Iterator[str]:
    yield f"{'exact / right (%)':18}{'cases':>6}{'fitted on all':>16}{'suite left out':>16}"
    pooled: tuple[list[object], ...] = ([], [])
    for name, cases in suites.items():
        others = [case for other, own in examples.items() if other != name for case in own]
        runs = [[case.run(w) for case in cases] for w in (final, fit(others) if name in examples else final)]
        yield _row(name, runs)
        for outcomes, run in zip(pooled, runs, strict=True):
            outcomes += run if name in PUBLIC else []
    yield _row("public, pooled", list(pooled))


def _row(name: str, runs: list) -> str:
    cells = ("{:.1f} / {:.1f}".format(*figures(run)) for run in runs)
    return f"{name:18}{len(runs[0]):6}" + "".join(f"{cell:>16}" for cell in cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the shipped weights")
    options = parser.parse_args()
    suites = {name: suite(options.data, name) for name in (*FITTED_ON, *NEVER_FITTED)}
    examples = {name: [example(case) for case in suites[name]] for name in FITTED_ON}
    final = fit([case for own in examples.values() for case in own])
    if options.write:
        Path(shipped.__file__).write_text(source(final), encoding="utf-8")
    for line in report(suites, examples, final):
        print(line, flush=True)


if __name__ == "__main__":
    main()
