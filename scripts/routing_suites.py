"""The labelled suites that routing is fitted and measured on, each with its tools."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from routebus.review.evaluation.cases import Case, read_cases, read_suites
from routebus.sources.load import load_tools
from routebus_contracts.specs import ToolSpec

ENGLISH_ENCODER = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_CASES = Path(__file__).parents[1] / "tests" / "ranking" / "cases"
# Model-labelled requests for real APIs, by the name under which each document is imported.
REAL_APIS = {
    "devtools": {
        "gitea": "gitea.json",
        "time": "mcp-time.tools.json",
        "git": "mcp-git.tools.json",
        "files": "mcp-filesystem.tools.json",
        "jupyter": "jupyter-server.yaml",
    },
    "services": {
        "petstore": "petstore.yaml",
        "twilio": "twilio.json",
        "openai": "openai.yaml",
        "meteo": "open-meteo-forecast.yaml",
        "k8s": "k8s-apiextensions.json",
    },
}


@dataclass(frozen=True)
class Suite:
    name: str
    tools: list[ToolSpec]
    cases: list[Case]
    public: bool

    @property
    def english(self) -> bool:
        return all(case.english for case in self.cases)

    @property
    def encoder(self) -> str:
        return ENGLISH_ENCODER if self.english else MULTILINGUAL_ENCODER


def public_suites(data: Path) -> list[Suite]:
    return [Suite(s.name, _tools(Path(str(s.catalog))), s.cases, True) for s in read_suites(data / "routing")]


def real_api_suite(data: Path, name: str, cases: str | None = None) -> Suite:
    tools = [tool for key, file in REAL_APIS[name].items() for tool in _tools(data / "catalogs" / file, key)]
    return Suite(cases or name, tools, read_cases(_CASES / f"{cases or name}.jsonl"), False)


def _tools(path: Path, name: str | None = None) -> list[ToolSpec]:
    return asyncio.run(load_tools(str(path), name=name)).tools
