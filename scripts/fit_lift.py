"""Fit the default weights of example requests: `python -m scripts.fit_lift DATA`.

It prints `DEFAULTS` for `routebus/ranking/lift.py`. Each suite's cases serve as each other's examples, with
few and with many of them left in. No suite's `history.jsonl` is read: those are for measuring.
"""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path

from routebus.catalog.lessons import Lessons
from routebus.catalog.snapshot import Snapshot
from routebus.config.planning import PlanningSettings, RetrievalSettings
from routebus.models.encoders.dense import CachedEncoder
from routebus.models.encoders.load import load_encoder
from routebus.ranking.weights import THRESHOLD
from routebus.review.learning.bench import Bench
from routebus.review.learning.evidence import Label, labels_of
from routebus.review.learning.examples import merged, settle
from routebus.review.learning.fitting import Choice, Choices, Contest, fit_confidence, fit_weights
from scripts.routing_suites import ENGLISH_ENCODER, REAL_APIS, Suite, public_suites, real_api_suite

FOLDS = 5
# Round figures that only keep the fit from wandering where the data says little.
START = {"words": 15.0, "settled_words": 15.0, "settled": -3.0, "sure_words": 10.0, "doubt": 1.0}
START_OF_MEANING = {
    "meaning": 3.0,
    "settled_meaning": 6.0,
    "taught": -1.0,
    "settled": -5.0,
    "sure_meaning": 3.0,
}


def rounds(suite: Suite, bench: Bench, weights: dict[str, dict[str, float]] | None) -> Iterator[Label]:
    """Held-out labels, with the others on the bench; with no `weights`, the bench has no examples."""
    settled = list(settle(labels_of([], suite.cases)).items())
    random.Random(0).shuffle(settled)
    for fold in range(FOLDS):
        rest = [pair for at, pair in enumerate(settled) if at % FOLDS != fold]
        examples = merged({}, dict(rest if fold else rest[::3]))
        bench.teach(Lessons() if weights is None else Lessons(examples=examples, weights=weights))
        # A route that has no other example has nothing to show here.
        held = (each.label for _, each in settled[fold::FOLDS])
        yield from (label for label in held if not label.routes or examples.keys() & label.routes)


def choices(benches: list[tuple[Suite, Bench]], weights: dict[str, dict[str, float]] | None) -> Choices:
    routable, unroutable = [], []
    for suite, bench in benches:
        for label in rounds(suite, bench, weights):
            if label.routes:
                routable.append(Choice.of(bench.contenders(label.query), label.routes))
            unroutable.append(Choice.of(bench.contenders(label.query, label.routes), ()))
    return Choices(routable, unroutable)


def fit(suites: list[Suite], retrieval: RetrievalSettings) -> dict[str, float]:
    mode, settings = retrieval.retrieval, PlanningSettings(planner=retrieval)
    encoder = CachedEncoder(load_encoder(ENGLISH_ENCODER)) if mode == "hybrid" else None
    benches = [(suite, Bench(Snapshot.of(suite.tools), settings, encoder)) for suite in suites]
    contests = [
        contest
        for suite, bench in benches
        for label in rounds(suite, bench, {})
        if (contest := Contest.of(bench.contenders(label.query), label.routes))
    ]
    weights = fit_weights(contests, START | (START_OF_MEANING if encoder else {}))
    before, after = choices(benches, None), choices(benches, {mode: weights})
    return {name: w for name, w in fit_confidence(before, after, weights, THRESHOLD[mode]).items() if w}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    # In the other suites few routes have two cases, or the cases are made from templates.
    suites = [suite for suite in public_suites(data) if suite.name in ("bfcl-live", "toole")]
    suites += [real_api_suite(data, name) for name in REAL_APIS]
    for retrieval in (RetrievalSettings(), RetrievalSettings(retrieval="hybrid")):
        print(f'"{retrieval.retrieval}": {fit(suites, retrieval)},', flush=True)


if __name__ == "__main__":
    main()
