"""The benchmark peers, run by their own Python. It prints one JSON object, keyed by peer.

peers.py time CATALOG REQUESTS     the median ms for a request
peers.py route CATALOG REQUESTS    each request's first five routes
"""

import asyncio
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Catalog = list[dict[str, Any]]
TOP_K = 5


def schemarouter_planner(catalog: Catalog) -> Any:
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
            operation_aliases=raw.get("aliases", []),
            parameters=parameters,
            output_fields=[FieldSpec(name=name, description=text) for name, text in fields.items()],
        )

    registry = InMemoryRegistry()
    registry.update_many(
        ToolSpec(name=t["tool"], description=t["description"], endpoints=list(map(endpoint, t["endpoints"])))
        for t in catalog
    )
    return SchemaPlanner(registry)


def fastmcp_search(catalog: Catalog) -> Callable[[str], list[str]]:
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
    search, runner = BM25SearchTransform(max_results=TOP_K)._search, asyncio.Runner()
    return lambda query: [tool.name for tool in runner.run(search(tools, query))]


def timings(catalog: Catalog, queries: list[str]) -> dict[str, float]:
    def median_ms(route: Callable[[str], object]) -> float:
        route("a first request builds the index")
        times = []
        for query in queries:
            started = time.perf_counter()
            route(query)
            times.append((time.perf_counter() - started) * 1000)
        return statistics.median(times)

    plan = schemarouter_planner(catalog).plan
    return {"schemarouter": median_ms(plan), "fastmcp": median_ms(fastmcp_search(catalog))}


def routes(catalog: Catalog, queries: list[str]) -> dict[str, list[list[str]]]:
    retrieve = schemarouter_planner(catalog).retrieve
    return {
        "schemarouter": [[each.route_id for each in retrieve(q, k=TOP_K).candidates] for q in queries],
        "fastmcp": list(map(fastmcp_search(catalog), queries)),
    }


if __name__ == "__main__":
    catalog, queries = (json.loads(Path(path).read_bytes()) for path in sys.argv[2:])
    print(json.dumps({"time": timings, "route": routes}[sys.argv[1]](catalog, queries)))
