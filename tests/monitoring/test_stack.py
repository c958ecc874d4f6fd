"""Metrics, traces and logs of real processes. One file, so that the stack starts once."""

import re
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from routebus_services.monitoring.metrics import Metrics
from tests.monitoring.watched import soon
from tests.support import needs
from tests.support.http import Reply
from tests.support.shop import BIKE

pytestmark = pytest.mark.xdist_group("monitoring")

SERVICES = {"gateway", "planner", "analyzer", "decision-worker", "executor"}
CALLER_SPAN = "00f067aa0ba902b7"


def only(changes, *names):
    return {key: value for key, value in changes.items() if key[0] in names}


def new_trace():
    needs.module("opentelemetry.sdk.trace")
    trace = secrets.token_hex(16)
    return trace, {"traceparent": f"00-{trace}-{CALLER_SPAN}-01"}


def whole_trace(stack, trace, *names):
    """Its spans, once those named have come and each one's parent too."""

    def complete():
        spans = [span for span in stack.collector.spans if span.trace == trace]
        linked = {span.parent for span in spans} <= {CALLER_SPAN, *(span.id for span in spans)}
        return linked and set(names) <= {f"{span.service} {span.name}" for span in spans} and spans

    return soon(complete)


def lineage(spans, name):
    by_id, path = {span.id: span for span in spans}, []
    span = next(span for span in spans if f"{span.service} {span.name}" == name)
    while span:
        path.insert(0, f"{span.service} {span.name}")
        span = by_id.get(span.parent)
    return path


def test_every_service_is_alive_and_ready(stack):
    assert set(stack.monitoring) == SERVICES
    for service, url in stack.monitoring.items():
        assert stack.http.get(f"{url}/healthz").json() == {"alive": True}
        assert stack.http.get(f"{url}/readyz").json() == {"ready": True}
        metrics = stack.metrics(service)
        assert metrics["ready",] == 1 and [key[1] for key in only(metrics, "info")] == [service]
    assert stack.metrics("planner")["routes",] == 5


def test_plans_are_counted_by_result_and_timed_by_stage(stack):
    changes = {service: stack.since(service) for service in SERVICES}
    for query in ("get bike 7", "get bike 7", "create an order", "zebra xylophone"):
        stack.post("/v1/plan", query=query)
    planner = changes["planner"]()
    assert only(planner, "requests_total", "plans_total", "no_route_total", "fallbacks_total") == {
        ("requests_total", "plan", "ok"): 4,
        ("plans_total", "routed"): 2,
        ("plans_total", "missing_arguments"): 1,
        ("plans_total", "no_route"): 1,
        ("no_route_total", "no_candidates"): 1,
    }
    counts = {stage: planner["stage_seconds_count", stage] for stage in ("analyze", "match", "decide")}
    assert counts == {"analyze": 4, "match": 4, "decide": 3}
    stages = only(planner, "stage_seconds_sum")
    assert min(stages.values()) > 0 and sum(stages.values()) <= planner["request_seconds_sum", "plan"]
    assert planner["request_seconds_bucket", "+Inf", "plan"] == 4
    assert changes["analyzer"]()["requests_total", "analyze", "ok"] == 4
    assert changes["decision-worker"]()["requests_total", "decide", "ok"] == 3
    assert changes["decision-worker"]()["stage_seconds_count", "queue"] == 3
    assert changes["gateway"]()["http_responses_total", "/v1/plan", "200"] == 4


def test_fallbacks_are_counted_by_reason(stack):
    planner = stack.since("planner")
    for mood in ("urgently", "perhaps"):
        assert stack.post("/v1/plan", query=f"get the bike by its id, {mood}", arguments={"id": 7})["calls"]
    assert only(planner(), "fallbacks_total") == {
        ("fallbacks_total", "error", "decide"): 1,
        ("fallbacks_total", "abstained", "decide"): 1,
    }


def test_rulings_denials_and_outcomes_are_counted_once(stack):
    executor = stack.since("executor")
    for _ in range(2):
        stack.post("/v1/call", route="shop.getBike", arguments={"id": 7}, idempotency_key="read")
        stack.post("/v1/call", route="shop.deleteBike", arguments={"id": 7}, idempotency_key="delete")
    stack.post("/v1/call", route="shop.getBike", arguments={"id": "seven"})
    for verdict in ("approve", "reject"):
        (parked,) = stack.post("/v1/call", route="shop.createOrder", arguments={"item": "tea"})["results"]
        stack.post(f"/v1/approvals/{parked['approval_id']}/{verdict}")
    changes = executor()
    assert only(changes, "calls_total", "denials_total", "approvals_total", "rulings_total") == {
        ("calls_total", "ok"): 2,
        ("calls_total", "denied"): 2,
        ("calls_total", "not_sent"): 1,
        ("denials_total", "policy_denied"): 1,
        ("denials_total", "approval_rejected"): 1,
        ("approvals_total", "pending"): 2,
        ("approvals_total", "approved"): 1,
        ("approvals_total", "rejected"): 1,
        ("rulings_total", "allow"): 1,
        ("rulings_total", "deny"): 1,
        ("rulings_total", "require_approval"): 3,  # an approved call is ruled on again
    }
    assert changes["stage_seconds_count", "call"] == 2  # a refusal is no fast call


def queue(stack, service, name):
    return stack.metrics(service)["queue_depth", name]


def test_the_work_queue_shows_its_depth(stack):
    stack.shop.reply(Reply(json=BIKE, delay=(release := threading.Event())), path="/bikes/8")
    with ThreadPoolExecutor(5) as pool:
        try:
            for _ in range(5):
                pool.submit(stack.post, "/v1/call", route="shop.getBike", arguments={"id": 8})
            soon(lambda: queue(stack, "executor", "work") == 5)
        finally:
            release.set()
    soon(lambda: queue(stack, "executor", "work") == 0)


def test_a_decision_queue_shows_its_depth(stack):
    with ThreadPoolExecutor(3) as pool:
        try:
            for _ in range(3):
                pool.submit(stack.post, "/v1/plan", query="get the bike by its id, patiently")
            soon(lambda: queue(stack, "decision-worker", "decide.moody") == 3)
        finally:
            (stack.folder / "gate").touch()
    soon(lambda: queue(stack, "decision-worker", "decide.moody") == 0)


def test_one_trace_crosses_every_service_and_reaches_the_tool(stack):
    trace, headers = new_trace()
    ran = stack.post("/v1/run", headers, query="get bike 7")
    spans = whole_trace(stack, trace, "analyzer analyze", "decision-worker decide", "executor call")
    planning = ["gateway http", "gateway run", "gateway plan", "planner plan"]
    assert lineage(spans, "analyzer analyze") == [*planning, "analyzer analyze"]
    assert lineage(spans, "decision-worker decide") == [*planning, "decision-worker decide"]
    calling = [
        "gateway http",
        "gateway run",
        "gateway exec",
        "executor exec",
        "executor work",
        "executor call",
    ]
    assert lineage(spans, "executor call") == calling
    assert not any(span.failed for span in spans)
    call, work = (next(span for span in spans if span.name == name) for name in ("call", "work"))
    assert work.attributes["routebus.route"] == "shop.getBike"
    assert work.attributes["routebus.request_id"] == ran["execution"]["id"]
    assert stack.shop.requests[-1].headers["traceparent"].startswith(f"00-{trace}-{call.id}-")


def test_an_mcp_call_without_a_trace_starts_one(stack):
    new_trace()
    call = {"name": "ask", "arguments": {"query": "get bike 7"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    answer = stack.post("/mcp", {"Accept": "application/json, text/event-stream"}, **message)
    id = answer["result"]["structuredContent"]["id"]
    found = soon(lambda: [s for s in stack.collector.spans if id in s.attributes.values()])
    soon(lambda: {s.service for s in stack.collector.spans if s.trace == found[0].trace} == SERVICES)


def test_a_failure_marks_its_own_span(stack):
    stack.shop.reply(Reply(404), path="/bikes/9")
    trace, headers = new_trace()
    stack.post("/v1/run", headers, query="get the bike by its id, urgently", arguments={"id": 9})
    spans = whole_trace(stack, trace, "decision-worker decide", "executor call")
    assert {span.name for span in spans if span.failed} == {"decide", "work"}


def test_the_plans_id_is_in_every_services_log(stack):
    trace, headers = new_trace()
    ran = stack.post("/v1/run", headers, query="get bike 7")

    def logged(id):
        return {line["service"]: line for line in stack.log() if line.get("request_id") == id}

    soon(lambda: set(logged(ran["plan"]["id"])) == SERVICES - {"executor"})
    soon(lambda: set(logged(ran["execution"]["id"])) == {"gateway", "executor"})
    for id in (ran["plan"]["id"], ran["execution"]["id"]):
        assert {(line["outcome"], line["trace_id"]) for line in logged(id).values()} == {("ok", trace)}
    assert all({"event", "level", "service", "timestamp"} <= set(line) for line in stack.log())


def test_a_workers_warning_names_its_plan(stack):
    plan = stack.post("/v1/plan", query="get the bike by its id, urgently")
    soon(
        lambda: [
            line for line in stack.log() if line.get("request_id") == plan["id"] and line["level"] != "info"
        ]
    )


def test_a_callers_text_reaches_no_metric_span_or_log(stack):
    text = "Marmalade"
    trace, headers = new_trace()
    stack.http.get(f"/v1/{text}", headers=headers)
    stack.http.get(f"/v1/results/{text}", headers=headers)
    stack.http.post("/v1/plan", json={text: 1}, headers=headers)
    stack.post("/v1/call", headers, route=f"shop.{text}")
    stack.post("/v1/call", headers, route="shop.getBike", arguments={"id": text})
    ran = stack.post("/v1/run", headers, query=f'create an order for the item "{text}"')
    whole_trace(stack, trace, "gateway run")
    soon(lambda: sum(line.get("request_id") == ran["execution"]["id"] for line in stack.log()) >= 2)
    assert not any(text.encode() in request.body for request in stack.collector.requests)
    assert text not in str(stack.log()) + "".join(map(stack.scrape, SERVICES))


def test_the_page_lists_the_metrics_that_exist(stack):
    page = (needs.ROOT / "docs/reference/monitoring.md").read_text()
    served = {name for s in SERVICES for name in re.findall(r"# TYPE routebus_(\w+)", stack.scrape(s))}
    for metric in vars(Metrics("")).values():
        family = metric.family()
        served.add(family.name.removeprefix("routebus_") + "_total" * (family.type == "counter"))
    table = "".join(re.findall(r"^\| (`routebus_.*?) \|", page, re.MULTILINE))
    assert set(re.findall(r"routebus_(\w+)", table)) == served | {"audit_limit_bytes"}
    assert set(re.findall(r"routebus_(\w+?)(?:_bucket)?\b", page)) == served | {"audit_limit_bytes"}
