"""Writing files from the log: `audit export` and `audit feedback`."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import IO, Annotated

import msgspec
from typer import Option

from routebus.base.errors import InputError
from routebus_services.cli.audit_target import AnyLog, Events, EventsOfAnyStatus, open_reader
from routebus_services.cli.command import command
from routebus_services.cli.options import Json
from routebus_services.cli.output import warn

Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="A new file. Default: standard output.")
]


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"


@contextmanager
def writing(path: Path | None, *, replace: bool = False) -> Iterator[IO[bytes]]:
    """The file appears whole or not at all, and only its owner can read it."""
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if path.exists() and not (replace and path.is_file()):
        raise InputError(f"{path} exists; name a new file")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".routebus-") as folder:
            (draft := Path(folder, path.name)).touch(0o600)
            with draft.open("wb") as file:
                yield file
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


@command
async def export(
    events: Events,
    log: AnyLog,
    output: Output = None,
    format: Annotated[
        Format | None, Option("--format", help="Only jsonl can be verified. Default: csv for a .csv file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write events as signed JSON Lines, or as CSV that is safe in a spreadsheet."""
    from routebus.journal.export import json_lines
    from routebus.review.export_csv import csv_lines

    where = events.parse()
    as_csv = format is Format.csv if format else bool(output and output.suffix.lower() == ".csv")
    if as_csv and as_json:
        raise InputError("choose one of CSV and --json")
    if log.file and not as_csv:
        raise InputError("--file is an export already; it can only be converted, with --format csv")
    count = -as_csv
    async with open_reader(log) as reader:
        with writing(output) as sink:
            async with aclosing((csv_lines if as_csv else json_lines)(reader, where)) as lines:
                async for line in lines:
                    sink.write(line)
                    count += 1
    if output or not count:
        warn(f"{count:,} events written to {output}" if output else "no events match", "")


@command
async def feedback(
    events: EventsOfAnyStatus,
    log: AnyLog,
    examples: Annotated[
        bool, Option("--examples", help="Write `[routes]` sections for routebus.toml instead of cases.")
    ] = False,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Write callers' feedback as cases for `eval` and `calibrate`, or as example requests."""
    from routebus.review.feedback import as_toml, examples_of, feedback_cases

    where = events.parse()
    async with open_reader(log) as reader:
        cases = [case async for case in feedback_cases(reader, where)]
    if not cases:
        warn("no plan has feedback; give some with `routebus feedback`")
    rows: list[object] = [
        {"id": c.id, "query": c.query, "expected": c.expected, "tags": c.tags} for c in cases
    ]
    if examples:
        rows = [{"route": name, "examples": queries} for name, queries in examples_of(cases).items()]
    with writing(output) as sink:
        toml = examples and not as_json
        sink.write(
            as_toml(examples_of(cases)).encode() if toml else msgspec.json.Encoder().encode_lines(rows)
        )
