"""Labelled requests with their routes, for the quality floor and for scripts/fit_arguments.py."""

import asyncio
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from routebus.arguments.extract import extract
from routebus.arguments.weights import WEIGHTS
from routebus.catalog.routes import Route
from routebus.reading.tokens import tokenise
from routebus.review.evaluation.cases import Case, read_cases
from routebus.review.evaluation.outcomes import Judged
from routebus.sources.load import load_tools

NOW = datetime(2026, 3, 11, 9, 30, tzinfo=UTC)
PUBLIC = ("bfcl-expert", "bfcl-live", "seal")
CASES = Path(__file__).with_name("cases")
CATALOGS = {
    "gitea": "gitea.json",
    "time": "mcp-time.tools.json",
    "git": "mcp-git.tools.json",
    "files": "mcp-filesystem.tools.json",
    "jupyter": "jupyter-server.yaml",
    "petstore": "petstore.yaml",
    "tmdb": "tmdb.json",
    "twilio": "twilio.json",
    "meteo": "open-meteo-forecast.yaml",
    "k8s": "k8s-apiextensions.json",
    "openai": "openai.yaml",
}


class Labelled(NamedTuple):
    case: Case
    route: Route
    writes: bool

    def judge(self, arguments):
        return Judged(self.case, [], None, 0.0, arguments)

    def run(self, weights=WEIGHTS):
        found = extract(
            self.case.query,
            tokenise(self.case.query),
            self.route,
            now=NOW,
            writes=self.writes,
            weights=weights,
        )
        return self.judge({name: read.value for name, read in found.items()})


@cache
def routes(path, name=None):
    tools = asyncio.run(load_tools(str(path), name=name, trust_hints=True)).tools
    return {route.id: route for tool in tools for e in tool.endpoints for route in [Route(tool, e)]}


def real_route(data, route_id):
    tool = route_id.partition(".")[0]
    return routes(data / "catalogs" / CATALOGS[tool], tool)[route_id]


def suite(data, name):
    """A public suite, whose tools cannot be called and so never write, or a file of `CASES`."""
    if name in PUBLIC:
        known = routes(data / "routing" / name / "catalog.json")
        cases = read_cases(data / "routing" / name / "cases.jsonl")
        return [
            Labelled(case, known[case.expected[0]], False) for case in cases if case.arguments is not None
        ]
    found = [(case, real_route(data, case.expected[0])) for case in read_cases(CASES / f"{name}.jsonl")]
    return [Labelled(case, route, not route.endpoint.read_only) for case, route in found]


def figures(outcomes):
    """Exact calls, and filled values that are right, in percent."""
    exact = sum(outcome.exact_arguments for outcome in outcomes)
    right = sum(outcome.right_values for outcome in outcomes)
    filled = sum(len(outcome.arguments) for outcome in outcomes)
    return 100 * exact / len(outcomes), 100 * right / filled
