"""Run by the peers' own Python: `peer.py CATALOG REQUESTS` prints each peer's median ms for a request."""

import asyncio
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Catalog = list[dict[str, Any]]


def schemarouter_planner(catalog: Catalog) -> Callable[[str], object]:
    from schemarouter import EndpointSpec, FieldSpec, InMemoryRegistry, ParameterSpec, SchemaPlanner, ToolSpec

    def endpoint(raw: dict[str, Any]) -> Any:
        schema = raw["input_schema"]
        parameters = [
            ParameterSpec(
                name=n, description=p.get("description", ""), required=n in schema.get("required", ())
            )
            for n, p in schema.get("properties", {}).items()
        ]
        fields = {field["name"]: field.get("description", "") for field in raw.get("output_fields", ())}
        return EndpointSpec(
            name=raw["name"],
            description=raw["description"],
            parameters=parameters,
            output_fields=[FieldSpec(name=name, description=text) for name, text in fields.items()],
        )

    registry = InMemoryRegistry()
    registry.update_many(
        ToolSpec(name=t["tool"], description=t["description"], endpoints=list(map(endpoint, t["endpoints"])))
        for t in catalog
    )
    return SchemaPlanner(registry).plan


def fastmcp_search(catalog: Catalog) -> Callable[[str], object]:
    """The search alone, without the MCP request around it."""
    from fastmcp.server.transforms.search import BM25SearchTransform
    from fastmcp.tools import Tool

    tools = [
        Tool(
            name=f"{t['tool']}.{e['name']}"[:128], description=e["description"], parameters=e["input_schema"]
        )
        for t in catalog
        for e in t["endpoints"]
    ]
    search, runner = BM25SearchTransform()._search, asyncio.Runner()
    return lambda query: runner.run(search(tools, query))


def median_ms(route: Callable[[str], object], queries: list[str]) -> float:
    route("a first request builds the index")
    times = []
    for query in queries:
        started = time.perf_counter()
        route(query)
        times.append((time.perf_counter() - started) * 1000)
    return statistics.median(times)


if __name__ == "__main__":
    catalog, queries = (json.loads(Path(path).read_bytes()) for path in sys.argv[1:])
    peers = {"schemarouter": schemarouter_planner, "fastmcp": fastmcp_search}
    print(json.dumps({name: median_ms(build(catalog), queries) for name, build in peers.items()}))
