"""The three ways to run the pipeline, behind one interface, and a backend whose answers a test scripts."""

import asyncio
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import partial

from anyio.from_thread import start_blocking_portal

from routebus import DecisionPolicy, SchemaPlanner
from routebus.config.load import Config
from tests.planning import catalog
from tests.support.bus import Bus


class Script:
    """A backend that returns whatever `answer(request)` does, unchecked, and keeps the requests."""

    def __init__(self):
        self.play(None)

    def play(self, answer):
        self.answer, self.asked = answer, []

    def decide(self, request):
        self.asked.append(request)
        return self.answer(request)


SCRIPT = Script()
"""The one that a decision worker can name in its configuration."""


class Later:
    def __init__(self, backend):
        self.backend = backend

    async def decide(self, request):
        await asyncio.sleep(0)
        return self.backend.decide(request)


def selecting(*ids):
    return {"selections": [{"option_id": option} for option in ids]}


def picks(*labels):
    def answer(request):
        by_label = {option.label: option.id for option in request.options}
        return selecting(*(by_label[label] for label in labels if label in by_label))

    return answer


def abstains(request):
    return {"abstained": True}


def breaks(request):
    raise RuntimeError("the provider is down")


class InProcess:
    def __init__(self, asynchronous):
        self.asynchronous, self.registry = asynchronous, catalog.registry()

    def planner(self, answer=None, *, hidden=(), **policy):
        """A function from a request to its plan. `hidden` holds route patterns."""
        SCRIPT.play(answer)

        def visible(tool, endpoint):
            return not any(fnmatchcase(f"{tool.key}.{endpoint.name}", pattern) for pattern in hidden)

        planner = SchemaPlanner(
            self.registry,
            decision_backend=Later(SCRIPT) if self.asynchronous else SCRIPT,
            decision_policy=DecisionPolicy(**{"enabled": bool(policy), **policy}),
            availability_predicate=visible if hidden else None,
        )
        return (lambda request: asyncio.run(planner.aplan(request))) if self.asynchronous else planner.plan


class OverTheBus:
    """An analyzer and a decision worker stay up; the planner is restarted when its settings change."""

    decision = {
        "backend": "script",
        "timeout": 120,
        "backends": {"script": {"kind": "callable", "function": f"{__name__}:SCRIPT"}},
    }

    def __init__(self, portal, bus):
        self.portal, self.bus, self.config = portal, bus, None

    def planner(self, answer=None, *, hidden=(), **policy):
        SCRIPT.play(answer)
        rules = [{"effect": "deny", "operation": name, "caller": "agent", "hide": True} for name in hidden]
        config = Config(
            decision={**self.decision, "enabled": bool(policy), **policy}, policy={"rules": rules}
        )
        if config != self.config:
            self.portal.call(self.bus.stop, "planner")
            self.portal.call(partial(self.bus.start, "planner", config=config))
            self.config = config
        return partial(self.portal.call, self.bus.client.as_caller("agent").plan)


@contextmanager
def over_the_bus(url):
    services = Bus(url, Config(decision=OverTheBus.decision))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(services) as bus:
        portal.call(bus.register, *catalog.tools())
        portal.call(bus.start, "analyzer", "decision-worker")
        yield OverTheBus(portal, bus)
