"""Printing. Anything that a user or a tool wrote goes through `plain`, so it stays text."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import zip_longest
from typing import TYPE_CHECKING, NamedTuple, TextIO

import msgspec
import typer

from routebus_contracts.jsontext import to_json

if TYPE_CHECKING:
    from rich.console import Console

DONE, FAILED, BAD_INPUT, NO_ROUTE, DENIED = range(5)

_NARROWEST = 12
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Styled(NamedTuple):
    """`style` is any of "bold", "dim" and a colour."""

    text: str
    style: str


@cache
def console(*, stderr: bool = False) -> "Console":
    """For progress and layout. It is slow to load, so plain lines do without it."""
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, stderr=stderr)


def plain(value: object, style: str = "") -> Styled:
    """Text with terminal escapes and direction overrides made visible."""
    if isinstance(value, Styled):
        return value
    return Styled(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(value)), style)


def say(*parts: object) -> None:
    _write(sys.stdout, map(plain, parts))


def warn(message: str, style: str = "yellow") -> None:
    _write(sys.stderr, [plain(message, style)])


def _write(stream: TextIO, parts: Iterable[Styled]) -> None:
    setting = os.environ.get
    able = setting("FORCE_COLOR") or (stream.isatty() and setting("TERM") != "dumb")
    coloured = able and not setting("NO_COLOR")
    stream.write(" ".join(_coloured(part) if coloured and part.style else part.text for part in parts) + "\n")
    stream.flush()


def _coloured(part: Styled) -> str:
    words = part.style.split()
    colour = next((word for word in words if word not in ("bold", "dim")), None)
    return typer.style(part.text, fg=colour, bold="bold" in words or None, dim="dim" in words or None)


def emit(value: object) -> None:
    """One JSON line on standard output."""
    sys.stdout.write(to_json(value).decode() + "\n")
    sys.stdout.flush()


def compact(value: object, indent: int = -1) -> str:
    return msgspec.json.format(to_json(value), indent=max(indent, 0)).decode()


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Only the last column wraps, and only on a terminal: the others hold names that the reader will copy."""
    from rich.cells import cell_len

    cells = [[plain(column, "bold") for column in columns]]
    cells += ([plain("" if cell is None else cell) for cell in row] for row in rows)
    lines = [
        [Styled(text, cell.style) for text, cell in zip(line, row, strict=True)]
        for row in cells
        for line in zip_longest(*(cell.text.expandtabs().split("\n") for cell in row), fillvalue="")
    ]
    widths = [max(cell_len(line[at].text) for line in lines) + 1 for at in range(len(columns) - 1)]
    indent = sum(widths) + len(widths)
    room = shutil.get_terminal_size().columns - indent if sys.stdout.isatty() else 0
    if title:
        say(title)
    for line in lines:
        while len(line) > 1 and not line[-1].text:
            line.pop()
        *names, last = line
        padded = [
            Styled(name.text + " " * (width - cell_len(name.text)), name.style)
            for name, width in zip(names, widths, strict=False)
        ]
        if len(line) == len(columns) and len(last.text) > room >= _NARROWEST:
            last = Styled(f"\n{' ' * indent}".join(textwrap.wrap(last.text, room)), last.style)
        say(*padded, last)
