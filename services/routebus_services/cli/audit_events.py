"""Reading events: `audit tail`, `audit show` and `audit export`."""

from typing import TYPE_CHECKING, Annotated

from rich.text import Text
from typer import Argument, Option

from routebus_services.cli.audit_target import ByCaller, ByRoute, ByStatus, Export, Since, Until, open_reader
from routebus_services.cli.options import ConfigFile, Db, Json, Server
from routebus_services.cli.output import emit, plain, say, warn
from routebus_services.cli.target import asynchronous

if TYPE_CHECKING:
    from routebus.journal.filters import Entry
    from routebus.review.story import Story

_LINE_CHARS = 200
_STYLES = {
    **dict.fromkeys(("routed", "allow", "approved", "ok", "correct"), "green"),
    **dict.fromkeys(("error", "refused", "deny", "denied", "rejected", "failed", "unknown"), "red"),
}


def one_line(text: str, style: str = "") -> Text:
    """A line break in someone's text must not pass for another event."""
    return plain(text.replace("\n", "\\n"), style)


@asynchronous
async def tail(
    lines: Annotated[int, Option("--lines", "-n", min=0, max=100_000, help="How many events.")] = 20,
    follow: Annotated[bool, Option("--follow", "-f", help="Keep printing new events.")] = False,
    since: Since = None,
    until: Until = None,
    caller: ByCaller = None,
    route: ByRoute = None,
    status: ByStatus = None,
    server: Server = None,
    db: Db = None,
    file: Export = None,
    config: ConfigFile = None,
    json: Json = False,
) -> None:
    """The newest events, oldest first."""
    from routebus.journal.filters import parse_filter

    where, show = parse_filter(since, until, caller, route, status), emit if json else _print_entry
    async with open_reader(server, db, file, config) as reader:
        if follow and not file:
            async for entry in reader.follow(where, backlog=lines):
                show(entry)
        entries = await reader.newest(lines, where)
        for entry in entries:
            show(entry)
        if not entries:
            warn("no events match")


@asynchronous
async def show(
    id: Annotated[str, Argument(metavar="ID", help="A plan's, an execution's or an approval's id.")],
    server: Server = None,
    db: Db = None,
    file: Export = None,
    config: ConfigFile = None,
    json: Json = False,
) -> None:
    """One request's story: the candidates, who decided, which rule applied and what happened."""
    from routebus.review.story import tell

    async with open_reader(server, db, file, config) as reader:
        (emit if json else print_story)(await tell(reader, id.strip()))


def print_story(story: "Story") -> None:
    start = story.steps[0].at
    names = [name for name in (story.plan_id, *story.execution_ids) if name] or [story.id]
    say(one_line(", ".join(names), "bold"), f" {start:%Y-%m-%d %H:%M:%S} UTC")
    for step in story.steps:
        say(
            plain(f"{(step.at - start).total_seconds():+8.3f} s", "dim"),
            plain(f"{step.kind:<10}", "bold"),
            one_line(f"{step.event.caller}:"),
            one_line(step.headline, _STYLES.get(step.status, "")),
        )
        previous = ""
        for label, text in step.details:
            say(" " * 12, plain(f"{'' if label == previous else label:<10}", "dim"), one_line(text))
            previous = label


def _print_entry(entry: "Entry") -> None:
    from routebus.journal.filters import kind_of, status_of
    from routebus.review.wording import headline

    event, text = entry.event, headline(entry.event)
    if len(text) > _LINE_CHARS:
        text = f"{text[: _LINE_CHARS // 2]}…{text[-_LINE_CHARS // 2 :]}"
    say(
        plain(f"{entry.at:%Y-%m-%dT%H:%M:%SZ}", "dim"),
        one_line(f"{event.id:<29}"),
        plain(f"{kind_of(event):<10}", "bold"),
        one_line(f"{event.caller}:"),
        one_line(text, _STYLES.get(status_of(event), "")),
    )
