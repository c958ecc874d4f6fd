"""Printing. Anything that a user or a tool wrote goes through `plain`, so it stays text."""

import re
import sys
from collections.abc import Iterable, Sequence

import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from routebus_contracts.jsontext import to_json

DONE, FAILED, BAD_INPUT, NO_ROUTE, DENIED = range(5)

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)

_PIPE_WIDTH = 10_000
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(value: object, style: str = "") -> Text:
    """Text with terminal escapes and direction overrides made visible."""
    if isinstance(value, Text):
        return value
    return Text(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(value)), style=style)


def say(*parts: object) -> None:
    out.print(*map(plain, parts), soft_wrap=True)


def warn(message: str, style: str = "yellow") -> None:
    err.print(plain(message, style), soft_wrap=True)


def emit(value: object) -> None:
    """One JSON line on standard output."""
    sys.stdout.write(to_json(value).decode() + "\n")
    sys.stdout.flush()


def compact(value: object, indent: int = -1) -> str:
    return msgspec.json.format(to_json(value), indent=max(indent, 0)).decode()


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Only the last column wraps, and only on a terminal: the others hold names that the reader will copy."""
    grid = Table(box=None, pad_edge=False, title=title and plain(title), title_justify="left")
    for number, column in enumerate(columns):
        grid.add_column(column, header_style="bold", no_wrap=number < len(columns) - 1, overflow="fold")
    for row in rows:
        grid.add_row(*(plain("" if cell is None else cell) for cell in row))
    if out.is_terminal:
        out.print(grid)
    else:
        for line in out.render_lines(grid, out.options.update(width=_PIPE_WIDTH), pad=False):
            sys.stdout.write("".join(segment.text for segment in line).rstrip() + "\n")
