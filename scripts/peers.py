"""The benchmark peers, run by their own Python. It prints one JSON object, keyed by peer.

peers.py time CATALOG REQUESTS                      the median ms for a request
peers.py route CATALOG REQUESTS [WEIGHTS TOKENIZER] each request's first five routes
"""

import asyncio
import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

Catalog = list[dict[str, Any]]
TOP_K = 5


def schemarouter_registry(catalog: Catalog) -> Any:
    from schemarouter import EndpointSpec, FieldSpec, InMemoryRegistry, ParameterSpec, ToolSpec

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
    return registry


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


def embedder(weights: str, vocabulary: str) -> Callable[[list[str]], list[list[float]]]:
    """The model that Routebus uses on the same suite."""
    import numpy as np
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    session, tokenizer = InferenceSession(weights), Tokenizer.from_file(vocabulary)
    tokenizer.enable_truncation(128)
    tokenizer.no_padding()

    @cache
    def embed(text: str) -> list[float]:
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = session.run(None, {each.name: given[each.name] for each in session.get_inputs()})[0]
        return states[0].mean(axis=0).tolist()

    return lambda texts: list(map(embed, texts))


def timings(catalog: Catalog, queries: list[str]) -> dict[str, float]:
    from schemarouter import SchemaPlanner

    def median_ms(route: Callable[[str], object]) -> float:
        route("a first request builds the index")
        times = []
        for query in queries:
            started = time.perf_counter()
            route(query)
            times.append((time.perf_counter() - started) * 1000)
        return statistics.median(times)

    plan = SchemaPlanner(schemarouter_registry(catalog)).plan
    return {"schemarouter": median_ms(plan), "fastmcp": median_ms(fastmcp_search(catalog))}


def routes(catalog: Catalog, queries: list[str], *model: str) -> dict[str, list[list[str]]]:
    from schemarouter import DecisionPolicy, EmbeddingDecisionBackend, PlanRequest, SchemaPlanner

    registry = schemarouter_registry(catalog)
    retrieve = SchemaPlanner(registry).retrieve
    found = {
        "schemarouter": [[each.route_id for each in retrieve(q, k=TOP_K).candidates] for q in queries],
        "fastmcp": list(map(fastmcp_search(catalog), queries)),
    }
    if model:
        plan = SchemaPlanner(
            registry,
            decision_backend=EmbeddingDecisionBackend(embedder(*model)),
            decision_policy=DecisionPolicy(enabled=True, endpoint_selection=True, recall_on_empty=True),
        ).plan
        plans = (plan(PlanRequest(query=query, max_calls=TOP_K)) for query in queries)
        found["schemarouter_dense"] = [[f"{c.tool}.{c.endpoint}" for c in each.calls] for each in plans]
    return found


if __name__ == "__main__":
    catalog, queries = (json.loads(Path(path).read_bytes()) for path in sys.argv[2:4])
    print(json.dumps({"time": timings, "route": routes}[sys.argv[1]](catalog, queries, *sys.argv[4:])))
