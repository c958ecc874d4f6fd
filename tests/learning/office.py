"""A catalog whose descriptions lack the words of its users, and those users' requests."""

import itertools
import random

from routebus.catalog.snapshot import Snapshot
from routebus.config.planning import PlanningSettings
from routebus.review.learning.bench import Bench
from routebus.review.learning.evidence import Label
from routebus_contracts.specs import EndpointSpec, ToolSpec

DESCRIPTIONS = {
    "getPayslip": "Get the salary statement of an employee",
    "getLeave": "Get the remaining vacation of an employee",
    "getDesk": "Get the workplace of an employee",
    "getMenu": "Get the canteen offer for an employee",
    "getParking": "Get the garage permit of an employee",
    "getTraining": "Get the courses of an employee",
}
# Each is taken at first for another route, or for none.
JARGON = {
    "getPayslip": ("wages", "paycheck", "earnings", "vacation bonus"),
    "getLeave": ("holidays", "sabbatical", "furlough", "workplace absence"),
    "getDesk": ("cubicle", "seat", "bench", "canteen neighbour"),
    "getMenu": ("lunch", "soup", "dessert", "main courses"),
}
FRAMES = (
    "employee {} overview",
    "{} summary for an employee",
    "check employee {} quickly",
    "employee {} situation",
    "need the employee {} figures",
    "look into employee {}",
)
OFF_TOPIC = ("compose a sonnet about autumn", "translate this poem", "weather in Oslo", "employee horoscope")


def tool(without=(), suffix=""):
    endpoints = [
        EndpointSpec(name=name, description=text + suffix, read_only=True)
        for name, text in DESCRIPTIONS.items()
        if name not in without
    ]
    return ToolSpec(name="office", endpoints=endpoints)


def requests(frames):
    found = [
        (frame.format(word), f"office.{name}")
        for name, own in JARGON.items()
        for word, frame in itertools.product(own, frames)
    ]
    random.Random(0).shuffle(found)
    return found


PAST, FUTURE = requests(FRAMES[:5]), requests(FRAMES[5:])


def labels(pairs=PAST, caller="ann"):
    return [Label(query, (route,), "search", caller) for query, route in pairs]


def bench(lessons, snapshot=None):
    made = Bench(snapshot or Snapshot.of([tool()]), PlanningSettings(), None)
    made.teach(lessons)
    return made


def routed(plan):
    return plan.calls[0].route if plan.calls else None
