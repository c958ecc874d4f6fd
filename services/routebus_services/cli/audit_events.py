"""Reading events: `audit tail` and `audit show`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from routebus_services.cli.audit_target import AnyLog, Events, open_reader
from routebus_services.cli.command import command
from routebus_services.cli.options import Json
from routebus_services.cli.output import Styled, emit, plain, say, warn

if TYPE_CHECKING:
    from routebus.journal.filters import LogEntry
    from routebus.review.story import Story

_LINE_CHARS = 200
_STYLES = {
    **dict.fromkeys(("routed", "allow", "approved", "ok", "correct"), "green"),
    **dict.fromkeys(("error", "refused", "deny", "denied", "rejected", "failed", "unknown"), "red"),
}


def one_line(text: str, style: str = "") -> Styled:
    """A line break in someone's text must not pass for another event."""
    return plain(text.replace("\n", "\\n"), style)


@command
async def tail(
    events: Events,
    log: AnyLog,
    lines: Annotated[int, Option("--lines", "-n", min=0, max=100_000, help="How many events.")] = 20,
    follow: Annotated[bool, Option("--follow", "-f", help="Keep printing new events.")] = False,
    as_json: Json = False,
) -> None:
    """The newest events, oldest first."""

    where, show = events.parse(), emit if as_json else _print_entry
    async with open_reader(log) as reader:
        if follow and not log.file:
            async for entry in reader.follow(where, backlog=lines):
                show(entry)
        entries = await reader.newest(lines, where)
        for entry in entries:
            show(entry)
        if not entries:
            warn("no events match")


@command
async def show(
    log: AnyLog,
    id: Annotated[str, Argument(metavar="ID", help="A plan's, an execution's or an approval's id.")],
    as_json: Json = False,
) -> None:
    """One request's story: the candidates, who decided, which rule applied and what happened."""
    from routebus.review.story import tell

    async with open_reader(log) as reader:
        (emit if as_json else print_story)(await tell(reader, id.strip()))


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


def _print_entry(entry: "LogEntry") -> None:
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
