"""The benchmark peers, run by their own Python. It prints one JSON object, keyed by peer.

peers.py lexical CATALOG REQUESTS  the median ms for a request
peers.py search CATALOG REQUESTS   the same, for Ratel alone
peers.py route CATALOG REQUESTS    each request's first five routes
peers.py serve DOCUMENT PORT       FastMCP's server for an OpenAPI document, until it is stopped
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


def ratel_search(catalog: Catalog) -> Callable[[str], list[str]]:
    """Its default, BM25, given each route's name, description, arguments and output fields."""
    from ratel_ai import ExecutableTool, ToolCatalog

    def tool(route: str, raw: dict[str, Any]) -> Any:
        fields = {f["name"]: {"description": f.get("description", "")} for f in raw.get("output_fields", ())}
        outputs = {"type": "object", "properties": fields}
        return ExecutableTool(route, route, raw["description"], raw["input_schema"], outputs, execute=dict)

    async def registered() -> Any:
        made = ToolCatalog()
        await made.register([tool(f"{t['tool']}.{e['name']}", e) for t in catalog for e in t["endpoints"]])
        return made

    search = asyncio.run(registered()).search
    return lambda query: [hit.tool_id for hit in search(query, TOP_K)]


def median_ms(route: Callable[[str], object], queries: list[str]) -> float:
    route("a first request builds the index")
    times = []
    for query in queries:
        started = time.process_time()
        route(query)
        times.append((time.process_time() - started) * 1000)
    return statistics.median(times)


def timings(catalog: Catalog, queries: list[str]) -> dict[str, float]:
    return {
        "schemarouter": median_ms(schemarouter_planner(catalog).plan, queries),
        "fastmcp": median_ms(fastmcp_search(catalog), queries),
    }


def search_timings(catalog: Catalog, queries: list[str]) -> dict[str, float]:
    return {"ratel": median_ms(ratel_search(catalog), queries)}


def routes(catalog: Catalog, queries: list[str]) -> dict[str, list[list[str]]]:
    retrieve = schemarouter_planner(catalog).retrieve
    return {
        "schemarouter": [[each.route_id for each in retrieve(q, k=TOP_K).candidates] for q in queries],
        "fastmcp": list(map(fastmcp_search(catalog), queries)),
        "ratel": list(map(ratel_search(catalog), queries)),
    }


def serve(document: dict[str, Any], port: int) -> None:
    import httpx2
    import uvicorn
    from fastmcp import FastMCP

    client = httpx2.AsyncClient(base_url=document["servers"][0]["url"], trust_env=False)
    app = FastMCP.from_openapi(document, client).http_app(stateless_http=True, json_response=True)
    uvicorn.run(app, port=port, access_log=False)


if __name__ == "__main__":
    mode, first, second = sys.argv[1:]
    if mode == "serve":
        serve(json.loads(Path(first).read_bytes()), int(second))
    else:
        catalog, queries = (json.loads(Path(path).read_bytes()) for path in (first, second))
        work = {"lexical": timings, "search": search_timings, "route": routes}[mode]
        print(json.dumps(work(catalog, queries)))
