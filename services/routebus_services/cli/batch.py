"""`plan --batch`: a line out for each line in, in order."""

import asyncio
import io
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from routebus.base.errors import InputError, RoutebusError, UnavailableError
from routebus.client import Client
from routebus_contracts.executions import ErrorReply
from routebus_contracts.jsontext import from_json
from routebus_contracts.plans import ExecutionPlan, PlanRequest
from routebus_services.cli.output import BAD_INPUT, DONE, FAILED, emit, warn

_AT_ONCE = 16


def _lines(source: str) -> Iterator[tuple[int, str]]:
    try:
        binary = sys.stdin.buffer if source == "-" else Path(source).open("rb")  # noqa: SIM115
        with io.TextIOWrapper(binary, encoding="utf-8-sig") as file:
            yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{source} is not UTF-8; save it as UTF-8") from None


async def _plan(client: Client, line: str, defaults: dict[str, Any]) -> ExecutionPlan | RoutebusError:
    try:
        request = msgspec.convert(defaults | from_json(line, dict[str, Any]), PlanRequest)
        return await client.plan(request)
    except (msgspec.DecodeError, RecursionError) as error:
        return InputError(f'not a request such as {{"query": "…"}}: {error}')
    except RoutebusError as error:
        return error


async def plan_batch(client: Client, source: str, defaults: dict[str, Any]) -> int:
    """A line that gets no plan gets an error in its place. Returns the exit code."""
    pending: deque[tuple[int, asyncio.Task[ExecutionPlan | RoutebusError]]] = deque()
    code = DONE

    async def print_next() -> None:
        nonlocal code
        number, task = pending.popleft()
        if not isinstance(outcome := await task, RoutebusError):
            return emit(outcome)
        if type(outcome) is UnavailableError:
            raise outcome  # every later line would fail alike
        warn(f"line {number}: {outcome}", "red")
        emit(ErrorReply(error=outcome.problem))
        code = max(code, BAD_INPUT if isinstance(outcome, InputError) else FAILED)
        return None

    # A program that writes a line and waits for its plan would otherwise wait for ever.
    window = 1 if source == "-" else _AT_ONCE
    for number, line in _lines(source):
        pending.append((number, asyncio.create_task(_plan(client, line, defaults))))
        if len(pending) >= window:
            await print_next()
    while pending:
        await print_next()
    return code
