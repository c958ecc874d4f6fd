"""Runs a backend, sync or async, without blocking the event loop."""

import asyncio
import inspect
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import structlog

from routebus.base.errors import DeadlineError, RoutebusError
from routebus.models.backends.protocol import DecisionBackend, checked
from routebus_contracts.decisions import DecisionJob, DecisionResult

log = structlog.get_logger()

Outcome = DecisionResult | RoutebusError


class Inference:
    def __init__(self, backend: DecisionBackend, threads: int) -> None:
        self._backend: Any = backend
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="decide")
        self.batches = hasattr(backend, "decide_many")

    async def load(self) -> None:
        if hasattr(self._backend, "load"):
            await self._call(self._backend.load)

    async def aclose(self) -> None:
        if hasattr(self._backend, "aclose"):
            await self._backend.aclose()
        self._threads.shutdown(wait=False)

    async def decide(self, jobs: Sequence[DecisionJob]) -> list[Outcome]:
        if len(jobs) > 1:
            try:
                requests, deadline = [job.request for job in jobs], max(job.deadline for job in jobs)
                answers = await self._call(self._backend.decide_many, requests, deadline=deadline)
                return [checked(request, found) for request, found in zip(requests, answers, strict=True)]
            except Exception as error:  # one bad request must not fail those that came with it
                log.info("decision.batch_split", size=len(jobs), error=type(error).__name__)
        return [await self._decide_one(job) for job in jobs]

    async def _decide_one(self, job: DecisionJob) -> Outcome:
        try:
            if time.time() >= job.deadline:
                raise TimeoutError
            return checked(
                job.request, await self._call(self._backend.decide, job.request, deadline=job.deadline)
            )
        except RoutebusError as error:
            return error
        except TimeoutError:
            return DeadlineError("the backend did not decide in time")
        except Exception as error:
            # Only the type and the place: a provider's own message may quote a credential.
            place = traceback.extract_tb(error.__traceback__)[-1]
            at = f"{place.filename}:{place.lineno}"
            log.warning("decision.failed", request_id=job.plan_id, error=type(error).__name__, at=at)
            return RoutebusError(f"the backend raised {type(error).__name__}; see the worker's log")

    async def _call(
        self, function: Callable[..., Any], *arguments: object, deadline: float | None = None
    ) -> Any:
        # A thread cannot be cancelled, so it keeps its slot to the end; only an awaitable is cut short.
        found = await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)
        if not inspect.isawaitable(found):
            return found
        async with asyncio.timeout(None if deadline is None else deadline - time.time()):
            return await found
