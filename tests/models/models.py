"""Toy models that a `[decision.backends.NAME]` section can name."""

import asyncio
import os
import time
from pathlib import Path

from tests.support.decisions import answer

released = asyncio.Event()


def first(request):
    return answer(request.options[0].id)


def last(request):
    return answer(request.options[-1].id) | {"metadata": {"prompt": request.query}}


def unsure(_):
    return answer()


def inventive(_):
    return answer("admin")


async def held(request):
    await released.wait()
    return last(request)


def blocked(request):
    """Leaves its process id in the folder GATE, and answers once a file `open` is there."""
    gate = Path(os.environ["GATE"])
    (gate / f"{os.getpid()}.pid").touch()
    while not (gate / "open").exists():
        time.sleep(0.01)
    return last(request)
