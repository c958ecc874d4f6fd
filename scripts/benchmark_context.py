"""How much of a model's context the MCP server takes, against listing every tool.

    python scripts/benchmark_context.py CATALOGS [--tokenizer openai-community/gpt2]

A session is the server's instructions, its tool list and one `find_tools` answer, as the official client
receives them. The baseline lists each route's name, description and input schema in the same compact form.
"""

import argparse
import asyncio
import json
import statistics
from collections.abc import Callable
from pathlib import Path

import mcp

from routebus import InMemoryRegistry, LocalClient, load_tools
from routebus_services.gateway.mcp_server import build_server

CASES = Path(__file__).parents[1] / "tests" / "ranking" / "cases"
TARGET = 0.02


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def endpoint(route: str) -> str:
    """The cases name some tools otherwise than their files do."""
    return route.partition(".")[2]


async def registry_of(folder: Path) -> InMemoryRegistry:
    registry = InMemoryRegistry()
    for file in sorted(folder.iterdir()):
        if file.suffix in (".json", ".yaml"):
            registry.update_many((await load_tools(file, name=file.name.partition(".")[0])).tools)
    return registry


async def every_tool(client: LocalClient) -> list[dict[str, object]]:
    listed: list[dict[str, object]] = []
    while cards := (await client.tools(schemas=True, offset=len(listed), limit=1_000)).routes:
        listed += [
            {"name": c.route, "description": c.description, "inputSchema": c.input_schema} for c in cards
        ]
    return listed


async def measure(folder: Path, size: Callable[[str], int], unit: str) -> bool:
    lines = [line for file in sorted(CASES.glob("*.jsonl")) for line in file.read_text().splitlines()]
    cases = [json.loads(line) for line in lines if line.strip()]
    async with (
        LocalClient(await registry_of(folder)) as client,
        mcp.Client(build_server(lambda _: client)) as agent,
    ):
        listed = await every_tool(client)
        own = [tool.model_dump(by_alias=True, exclude_none=True) for tool in (await agent.list_tools()).tools]
        fixed = size(agent.instructions or "") + size(compact(own))
        sessions, hits = [], []
        for case in cases:
            answer = await agent.call_tool("find_tools", {"query": case["query"]})
            text = "".join(part.text for part in answer.content if part.type == "text")
            found = {endpoint(tool["route"]) for tool in json.loads(text)["tools"]}
            sessions.append(fixed + size(text))
            if expected := set(map(endpoint, case["expected"])):
                hits.append(bool(found & expected))

    baseline = size(compact(listed))
    print(f"{len(listed):,} routes, {len(cases)} requests, in {unit}")
    for label, used in (
        ("every tool listed", baseline),
        ("the four tools", fixed),
        ("with one find, mean", round(statistics.mean(sessions))),
        ("with one find, largest", max(sessions)),
    ):
        print(f"{label:<24}{used:>10,}{used / baseline:>9.2%}")
    print(f"an expected route was in the answer for {sum(hits)} of {len(hits)} requests")
    return max(sessions) / baseline < TARGET


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("catalogs", type=Path, help="a folder of importable files")
    parser.add_argument("--tokenizer", help="a hub name; without one, bytes are counted")
    options = parser.parse_args()
    encode: Callable[[str], bytes] = str.encode
    if options.tokenizer:
        from tokenizers import Tokenizer

        encode = Tokenizer.from_pretrained(options.tokenizer).encode
    unit = f"tokens of {options.tokenizer}" if options.tokenizer else "bytes"
    if not asyncio.run(measure(options.catalogs, lambda text: len(encode(text)), unit)):
        raise SystemExit(f"the largest session is over the target of {TARGET:.0%}")


if __name__ == "__main__":
    main()
