import asyncio
import enum
import sys
import threading
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Annotated

import pytest
from pydantic import Field

from routebus.sources.python import tool_from_functions
from tests.transports.specs import routes_of


class Pace(enum.Enum):
    SLOW = "slow"


@dataclass
class Leg:
    start: date
    days: int


@pytest.fixture
def run(connect):
    async def once(function, arguments=None, **options):
        (target,) = routes_of(tool_from_functions("api", [function])).values()
        return await connect(functions={"api": [function]})(target, arguments, **options)

    return once


async def test_arguments_follow_annotations_and_results_become_json(run):
    def arrive(
        leg: "Leg", pace: Pace, rest: int = Field(default=1), tag: Annotated[str, Field(alias="as")] = ""
    ):
        return {"leg": Leg(leg.start + timedelta(leg.days + rest), 0), "pace": pace.name, "tags": {tag}}

    outcome = await run(arrive, {"leg": {"start": "2031-01-30", "days": 2}, "pace": "slow", "as": "x"})
    assert outcome.data == {"leg": {"start": "2031-02-02", "days": 0}, "pace": "SLOW", "tags": ["x"]}


async def test_every_kind_of_function(run):
    async def later(content: bytes):
        return content[::-1]

    def count():
        yield from (1, float("nan"))

    async def stream():
        yield 1

    class Shelf:
        def size(self, by: int, **more: date):
            return [by, more["on"].year]

    assert (
        await run(later, {"content": "data:;base64,/wA="})
    ).data == "data:application/octet-stream;base64,AP8="
    assert ((await run(count)).data, (await run(stream)).data) == ([1, None], [1])
    assert (await run(Shelf().size, {"by": 2, "on": "2031-01-01"})).data == [2, 2031]


@pytest.mark.parametrize("arguments", [{"day": "2031-02-30"}, {}, {"day": "2031-02-03", "daytime": 1}])
async def test_a_function_is_not_run_with_arguments_that_do_not_convert(run, arguments):
    ran = []

    def book(day: date):
        ran.append(day)

    outcome = await run(book, arguments)
    assert (outcome.status, ran) == ("not_sent", []) and "day" in outcome.error.message


async def test_an_exception_is_a_failure_with_its_text(run):
    async def slow():
        raise TimeoutError("the ferry is late")

    def leave():
        sys.exit("the ferry is late")

    for function, status in ((slow, "unknown"), (leave, "failed")):
        outcome = await run(function)
        assert outcome.status == status and "the ferry is late" in outcome.error.message


async def test_a_write_whose_result_is_not_json_still_took_effect(run):
    def make():
        return object()

    write, read = await run(make), await run(make, read=True)
    assert (write.status, len(write.warnings), read.status) == ("ok", 1, "failed")


async def test_a_blocked_function_leaves_the_loop_free_and_ends_unknown(run):
    release = threading.Event()

    def wait():
        return release.wait(60)

    assert (await run(wait, seconds=0.2)).status == "unknown"
    asyncio.get_running_loop().call_later(0.05, release.set)
    assert (await run(wait)).data is True


async def test_only_configured_functions_run(connect):
    def uuid4(): ...

    def getnode(): ...

    call, targets = connect(python=["uuid:uuid4"]), routes_of(tool_from_functions("api", [uuid4, getnode]))
    assert len((await call(targets["uuid4"])).data) == 36
    assert (await call(targets["getnode"])).error.code == "not_callable"
