"""Fit the weights in routebus/ranking/weights.py, and validate them by leaving one suite out.

    python -m scripts.fit_ranking DATA [--structure] [--write]

DATA holds `routing/` and `catalogs/`. Without --write, nothing is changed.
"""

import argparse
import os
import random
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from routebus.catalog.snapshot import Snapshot
from routebus.config.planning import RetrievalSettings
from routebus.models.encoders.dense import CachedEncoder, DenseIndex
from routebus.models.encoders.load import load_encoder
from routebus.planning.drivers import Answerer, drive_now
from routebus.ranking import matches, ranking, weights
from routebus.ranking.confidence import evidence
from routebus.ranking.index import Index
from routebus.ranking.matches import Floats
from routebus.ranking.shortlist import Contenders, gather
from routebus.reading.analyzer import KeywordAnalyzer
from routebus.reading.worded import Worded
from routebus.review.evaluation.cases import Case
from routebus.review.evaluation.outcomes import Judged, Scores, mean, score
from routebus_contracts.plans import PlanRequest
from scripts.routing_suites import REAL_APIS, Suite, public_suites, real_api_suite

SCORE_RIDGE, CONFIDENCE_RIDGE = 1e-3, 2e-4
# Set by the rule that a plain endpoint beats its variants; too few cases bear on it for a fit.
FIXED = {"variant": -2.0}
# A suite's say in a fit stops growing at this many cases.
FULL_SAY = 200
STRANGERS = 150


@dataclass
class Example:
    """`stranger` marks an off-topic request borrowed from another suite, which is fitted but not scored."""

    suite: Suite
    index: Index
    case: Case
    found: Contenders
    stranger: bool = False

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        expected = [self.index.ids[slot] in self.case.expected for slot in self.found.signals.slots]
        return np.array(expected, bool) & self.found.open[0]

    def outcome(self) -> Judged:
        ranked = ranking.order(self.index, self.found, RetrievalSettings(), None, 5)
        routes = [each.route.id for each in ranked.candidates]
        routed = routes[0] if routes and ranked.confidence >= ranked.threshold else None
        return Judged(self.case, routes, routed, ranked.confidence)


@cache
def encoder(name: str) -> CachedEncoder:
    return CachedEncoder(load_encoder(name))


def examples(suite: Suite, mode: str, strangers: Sequence[Case] = ()) -> list[Example]:
    index, settings = (
        Index(Snapshot.of(suite.tools)),
        RetrievalSettings(retrieval=mode, encoder=suite.encoder),
    )
    dense = DenseIndex(encoder(suite.encoder)) if mode == "hybrid" else None
    if dense:
        dense.sync(index)
    analyzer, made = KeywordAnalyzer(dense and dense.encoder), []
    for at, case in enumerate([*suite.cases, *strangers]):
        request = PlanRequest(query=case.query)
        intent = analyzer.analyze(request)
        steps = gather(index, request, intent, Worded(case.query, intent.reading), settings, None)
        found = drive_now(steps, partial(Answerer(dense=dense), request))
        made.append(Example(suite, index, case, found, at >= len(suite.cases)))
    return made


def strangers_to(suite: Suite, suites: Iterable[Suite]) -> list[Case]:
    """A catalog for one domain has no route for the requests of the broad suites, with few exceptions."""
    if suite.public and len(suite.tools) > 10:
        return []
    broad = [case for other in suites if other.public and len(other.tools) > 10 for case in other.cases]
    simple = [case for case in broad if "multi" not in case.tags]
    return [Case(query=case.query, expected=[]) for case in random.Random(0).sample(simple, STRANGERS)]


def says(groups: Sequence[object]) -> Floats:
    sizes = {group: groups.count(group) for group in set(groups)}
    found = np.array([min(sizes[group], FULL_SAY) / sizes[group] for group in groups])
    return found / found.sum()


def descend(
    size: int, ridge: float, step: Callable[[Floats], tuple[float, Floats, Floats]]
) -> tuple[Floats, float]:
    """Newton's method with a ridge. `step` gives the loss, its gradient and its curvature."""
    found = np.zeros(size)
    for _ in range(40):
        loss, gradient, curvature = step(found)
        move = np.linalg.solve(curvature + ridge * np.eye(size), gradient + ridge * found)
        found -= move
        if np.abs(move).max() < 2e-3:
            break
    return found, loss


def fit_score(given: Sequence[Example]) -> tuple[dict[str, float], float]:
    """The weights under which a softmax over the short list gives the right routes the most probability."""
    used = [each for each in given if each.right.any()]
    names = [name for name in used[0].found.signals.names if name not in FIXED]
    width = max(len(each.right) for each in used)
    values = np.zeros((len(used), width, len(names)))
    base, right = np.full((len(used), width), -1e3), np.zeros((len(used), width))
    for n, each in enumerate(used):
        signals, size = each.found.signals.plane, len(each.right)
        values[n, :size] = np.array([signals(name)[0] for name in names]).T
        base[n, :size] = np.where(each.found.open[0], sum(w * signals(k)[0] for k, w in FIXED.items()), -1e3)
        right[n, :size] = each.right
    say = says([each.suite.name for each in used])

    def step(found: Floats) -> tuple[float, Floats, Floats]:
        scores = base + values @ found
        share = np.exp(scores - scores.max(axis=1, keepdims=True))
        share /= share.sum(axis=1, keepdims=True)
        hit = (share * right).sum(axis=1, keepdims=True) + 1e-12
        centred = (values - share[:, None] @ values).reshape(-1, len(names))
        gradient = (say[:, None] * (share - share * right / hit)).ravel() @ centred
        return -say @ np.log(hit[:, 0]), gradient, (centred.T * (say[:, None] * share).ravel()) @ centred

    found, loss = descend(len(names), SCORE_RIDGE, step)
    return dict(zip(names, found.round(2).tolist(), strict=True)) | FIXED, loss


def confidence_table(given: Sequence[Example]) -> list[tuple[Example, dict[str, float], bool]]:
    """Right first routes against no-route cases. A wrong route to a supported request is left out."""
    rows = []
    for each in given:
        scores = ranking.score(each.found)[0]
        order = (-scores).argsort(kind="stable")[:2].tolist()
        if each.found.open[0].any() and (each.right[order[0]] or not each.case.expected):
            known = evidence(each.found.signals, 0, order[0], ranking.lead(scores, order))
            rows.append((each, known, bool(each.case.expected)))
    return rows


def fit_confidence(given: Sequence[Example], names: Sequence[str]) -> dict[str, float]:
    rows = confidence_table(given)
    values = np.array([[known[name] for name in names] for _, known, _ in rows])
    right = np.array([label for _, _, label in rows], float)
    say = says([(each.suite.name, label, each.stranger) for each, _, label in rows])
    say *= np.array([0.3 if each.stranger else 1 for each, _, _ in rows])

    def step(found: Floats) -> tuple[float, Floats, Floats]:
        sure = 1 / (1 + np.exp(-values @ found))
        return 0.0, (say * (sure - right)) @ values, (values.T * say * sure * (1 - sure)) @ values

    return dict(zip(names, descend(len(names), CONFIDENCE_RIDGE, step)[0].round(2).tolist(), strict=True))


def fit(given: Sequence[Example], mode: str) -> None:
    weights.SCORE[mode] = fit_score(given)[0]
    weights.CONFIDENCE[mode] = fit_confidence(given, list(weights.CONFIDENCE[mode]))


def measured(suite: Suite, given: Sequence[Example]) -> Scores:
    return score(suite.name, [each.outcome() for each in given if each.suite is suite and not each.stranger])


def show(title: str, suites: Sequence[Suite], rows: list[Scores]) -> None:
    english = [row for suite, row in zip(suites, rows, strict=True) if suite.public and suite.english]
    print(f"\n{title:<28}   top-1 recall@5 supported rejection  overall")
    for row in [*rows, mean("English mean", english)]:
        figures = row.top1, row.recall5, row.supported, row.rejection, row.overall
        print(f"  {row.suite:<26}", *(f"{'-' if value is None else value:>8}" for value in figures))


def fit_structure(suites: Sequence[Suite]) -> None:
    """One pass over the field and role weights, keeping each change that clearly lowers the lexical loss."""

    def loss() -> float:
        matches.ROLE_WEIGHTS[:] = matches.role_weights()
        return fit_score([each for suite in suites for each in examples(suite, "lexical")])[1]

    lowest = loss()
    for table in (weights.FIELDS, weights.ROLES):
        for name, kept in table.items():
            for factor in (1.5, 1 / 1.5):
                table[name] = round(kept * factor, 2)
                if (tried := loss()) < lowest - 0.002:
                    lowest, kept = tried, table[name]
                    break
            table[name] = kept
            print(f"{name:<16} {kept:<5} loss {lowest:.4f}", flush=True)


def write() -> None:
    path = Path(weights.__file__)
    text = path.read_text()
    for name in ("FIELDS", "ROLES", "SCORE", "CONFIDENCE"):
        spelled = repr(getattr(weights, name)).replace("}", ",}")
        text = re.sub(rf"(?ms)^{name} = \{{$.*?^\}}$", f"{name} = {spelled}", text)
    path.write_text(text)
    print(f"\nwrote {path}; now run `ruff format` on it")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?", default=os.environ.get("ROUTEBUS_TEST_DATA"))
    parser.add_argument("--structure", action="store_true", help="also search the field and role weights")
    parser.add_argument("--write", action="store_true", help="put the result in weights.py")
    options = parser.parse_args()
    if options.data is None:
        parser.error("give DATA, or set ROUTEBUS_TEST_DATA")
    suites = [*public_suites(options.data), *(real_api_suite(options.data, name) for name in REAL_APIS)]
    if options.structure:
        fit_structure(suites)
    for mode in ("lexical", "hybrid"):
        given = [each for suite in suites for each in examples(suite, mode, strangers_to(suite, suites))]
        held_out = []
        for suite in suites:
            fit([each for each in given if each.suite is not suite], mode)
            held_out.append(measured(suite, given))
        fit(given, mode)
        show(f"{mode}, suite left out", suites, held_out)
        show(f"{mode}, in-sample", suites, [measured(suite, given) for suite in suites])
        print(f"\nscore {weights.SCORE[mode]}\nconfidence {weights.CONFIDENCE[mode]}")
    if options.write:
        write()


if __name__ == "__main__":
    main()
