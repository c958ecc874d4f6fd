"""`demo`."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text

from routebus.base.errors import RoutebusError
from routebus_services.cli.command import command
from routebus_services.cli.options import TargetOptions
from routebus_services.cli.output import compact, console, plain, say, warn
from routebus_services.cli.render import show_execution, show_plan
from routebus_services.cli.target import open_target

if TYPE_CHECKING:
    from routebus.client import Client


class Scene(NamedTuple):
    title: str
    request: str
    outcome: str


def _steps(repository: Path) -> list[Scene]:
    return [
        Scene("A read, routed to an MCP server", "What time is it in Tokyo?", "ok"),
        Scene("Arguments taken from the request", f"Show the last 2 commit logs of {repository}", "ok"),
        Scene(
            "An HTTP response, cut to the fields asked for",
            "Get the server status: how many kernels and connections?",
            "ok",
        ),
        Scene("A name, looked up to find its id", 'Which shelf is the book "Moby-Dick" on?', "ok"),
        Scene("A count, over every page of a list", "How many books are borrowed?", "ok"),
        Scene("Words that no call serves, so nothing is sent", "List the books by Melville", "unplaced"),
        Scene("A write that policy denies", f'Create a branch named "hotfix" in {repository}', "denied"),
        Scene("A request that no tool can serve", "Recommend a good wine for dinner", "no route"),
    ]


def _heading(title: str) -> None:
    say()
    console().rule(Text(plain(title).text, "bold"), align="left")


async def _take(client: "Client", step: Scene) -> str:
    """Returns the plan's id."""
    _heading(step.title)
    say(plain(f"$ routebus run {compact(step.request)}", "green"))
    plan, execution = await client.run(step.request)
    show_plan(plan, candidates=False)
    if execution:
        show_execution(execution)
    outcome = execution.results[0].status if execution else "no route" if plan.no_route else "unplaced"
    if outcome != step.outcome:
        raise RoutebusError(f"the demo expected {step.outcome} here, not {outcome}")
    return plan.id


@command
async def demo() -> None:
    """A tour in a scratch folder, on mcp-server-time, mcp-server-git, a Jupyter Server and a sample API."""
    import asyncio

    from routebus.config.load import load_config
    from routebus.journal.open import open_stream_reader
    from routebus.review.story import tell
    from routebus_services.cli.audit_events import print_story
    from routebus_services.stack.playground import playground
    from routebus_services.stack.supervisor import Stack, until_signalled

    hurry = asyncio.Event()
    with tempfile.TemporaryDirectory(prefix="routebus-") as scratch:
        folder = Path(scratch)
        say("Starting NATS, the analyzer, the planner, the executor and four tools…")
        async with until_signalled(hurry), playground(folder) as (config, repository):
            stack = Stack(load_config(config), folder / "data", 0, warn, hurry=hurry)
            async with stack.running(), open_target(TargetOptions(stack.url, config=config)) as target:
                if failed := [outcome.reason for outcome in stack.synced if outcome.state == "failed"]:
                    raise RoutebusError(failed[0])
                say("Registered", ", ".join(f"{s.tool} ({s.endpoints} endpoints)" for s in stack.synced))
                plans = {step.outcome: await _take(target.client, step) for step in _steps(repository)}
                _heading("Why the write was denied, from the audit log")
                say(plain(f"$ routebus audit show {plans['denied']}", "green"))
                assert target.nc
                print_story(await tell(open_stream_reader(target.nc), plans["denied"]))
                say('\nNext, your own API: `routebus plan "…" --catalog openapi.yaml`')
