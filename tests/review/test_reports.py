"""The story, the views, the shadow report, feedback and CSV."""

import csv
import io
import math
import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from routebus.base.errors import NotFoundError
from routebus.journal.filters import Filter
from routebus.review.bounded_memory import Histogram
from routebus.review.export_csv import cell, csv_lines
from routebus.review.feedback import as_toml, examples_of, feedback_cases
from routebus.review.shadow_report import shadow_reports
from routebus.review.story import tell
from routebus.review.views import Views
from tests.journal import shop
from tests.journal.events import ending, events_in, refusal
from tests.support.bus import Bus, configured

LOOK_UP = "look up the status and total of order 7"


async def test_a_plan_an_execution_and_an_approval_tell_the_same_story(local):
    async with local.client(shop.deciding("first")) as client:
        await client.run(LOOK_UP)
        plan, execution = await client.run("refund money for an order", arguments={"order_id": 7})
        await client.as_caller("bob").approve(approval := execution.results[0].approval_id, note="agreed")
    story, *others = [await tell(local.reader, id) for id in (plan.id, execution.id, approval)]
    assert all(other.steps == story.steps for other in others)
    assert (story.plan_id, story.execution_ids) == (plan.id, [execution.id])
    assert [step.status for step in story.steps] == [
        *("routed", "require_approval", "pending", "approved", "require_approval", "ok")
    ]
    planned, checked, _, approved, *_ = story.steps
    listed = [text.split()[:2] for label, text in planned.details if label == "candidate"]
    assert listed == [[f"{candidate.score:.3f}", candidate.route] for candidate in plan.candidates]
    assert dict(planned.details)["decided by"] == "decision backend"
    assert dict(planned.details)["backend"].startswith("chose shop.refund_order among")
    assert dict(checked.details)["rule"] == "refunds"
    assert approved.headline == "shop.refund_order is approved by bob"


async def test_a_story_kept_to_a_caller_shows_nothing_of_another(local):
    async with local.client() as client:
        plan = await client.plan(LOOK_UP)
        theirs = await client.as_caller("mallory").execute(plan)
    assert {step.event.caller for step in (await tell(local.reader, theirs.id)).steps} == {"alice", "mallory"}
    assert [step.kind for step in (await tell(local.reader, theirs.id, caller="mallory")).steps] == [
        *("checked", "finished")
    ]
    with pytest.raises(NotFoundError):
        await tell(local.reader, plan.id, caller="bob")


async def test_views_that_are_deleted_are_rebuilt_the_same_from_the_log(local):
    views = Views()
    async with local.client() as client:
        for step in (
            client.run(LOOK_UP),
            client.call("shop.get_order", {"order_id": 13}),
            client.as_caller("bob").call("shop.cancel_order", {"order_id": 7}),
            client.as_caller("bob").plan("compose a sonnet"),
        ):
            await step
            kept = await views.catch_up(local.reader)
    del views
    local.sql("DELETE FROM ledger")
    assert await Views().catch_up(local.reader) == kept
    assert kept.by_route == {
        "shop.get_order": {"routed": 1, "ok": 1, "failed": 1},
        "shop.cancel_order": {"denied": 1},
    }
    assert kept.by_caller["bob"] == {"denied": 1, "no_route": 1}
    assert [unrouted.query for unrouted in kept.no_route] == ["compose a sonnet"]
    assert (kept.plans, kept.calls) == (2, 3)
    assert 0 < kept.projection.returned_bytes < kept.projection.saved_bytes


async def test_an_outcome_counts_once_however_often_it_is_stored(place):
    done = ending("a", response_bytes=100, returned_bytes=30)
    lost = [ending("b", status="unknown"), ending("b", late=True), ending("b", settled_by="bob")]
    await (await place.writer()).record(done, done, *lost, refusal("c"))
    stats = await Views().catch_up(place.reader())
    assert stats.by_status == {"ok": 1, "unknown": 1, "late": 1, "settled": 1, "refused": 1}
    assert (stats.calls, stats.projection.saved_bytes) == (2, 70)


@given(st.lists(st.floats(1e-5, 1e4), min_size=1, max_size=200))
def test_percentiles_are_at_most_two_percent_high(timings):
    histogram = Histogram()
    for seconds in timings:
        histogram.add(seconds)
    for percent in (50, 95, 99):
        exact = sorted(timings)[math.ceil(len(timings) * percent / 100) - 1]
        assert 0.9999 <= getattr(histogram.summary(), f"p{percent}") / exact <= 1.0201


async def test_the_shadow_report_counts_agreement_and_failures(nats_server, tmp_path):
    config = configured(tmp_path, shop.deciding("first", ["last", "broken"]))
    async with Bus(nats_server.url, config) as bus:
        await bus.register(shop.tool("shop"))
        await bus.start("analyzer", "planner")
        for backend in ("first", "last", "broken"):
            await bus.start("decision-worker", backend=backend)
        plans = [await bus.client.plan(query) for query in (LOOK_UP, "log in", "customer account")]
        await bus.stop("planner")
        broken, last = await shadow_reports(bus.audit)
    assert (broken.asked, broken.failed, broken.agreement) == (3, 3, None)
    assert (last.compared, last.agreed, last.latency.count, last.active_latency.count) == (3, 2, 3, 3)
    assert [(d.id, d.active) for d in last.disagreements] == [(plans[0].id, ["shop.get_order"])]


async def test_feedback_becomes_cases_and_examples_that_mend_the_routing(local):
    async with local.client() as client:
        right, lost, stray, vague, _ = [
            await client.plan(query)
            for query in (LOOK_UP, "where is my parcel", "cancel order 1", "sonnet", "x")
        ]
        await client.feedback(right.id, correct=False)
        await client.feedback(right.id, correct=True)
        await client.feedback(lost.id, correct=False, route="shop.get_order")
        await client.feedback(stray.id, correct=False)
        await client.feedback(vague.id, correct=False)
        with pytest.raises(NotFoundError):
            await client.as_caller("mallory").feedback(right.id, correct=False)
    cases = [case async for case in feedback_cases(local.reader)]
    assert [(case.id, case.expected, case.tags) for case in cases] == [
        (right.id, ["shop.get_order"], ["confirmed"]),
        (lost.id, ["shop.get_order"], ["corrected"]),
        (stray.id, [], ["corrected"]),
    ]
    assert [case async for case in feedback_cases(local.reader, Filter(caller="bob"))] == []
    assert not lost.calls
    async with local.client(as_toml(examples_of(cases))) as client:
        assert (await client.plan("where is my parcel")).calls[0].route == "shop.get_order"


@given(st.lists(st.text(), max_size=3))
def test_any_request_stays_text_in_the_examples(queries):
    text = as_toml({'we"ird.[x]*': queries})
    assert tomllib.loads(text) == {"routes": {'we"ird.[[]x][*]': {"examples": queries}}}
    assert text.replace("\n", "").isprintable()


@given(st.text(st.sampled_from('=+-@ \t\r\n;,"a1\u00a0＝'), max_size=8))
def test_no_cell_can_begin_a_formula_whichever_separator_the_spreadsheet_uses(text):
    assert not any(re.match(r'[\s"]*[=+\-@＝]', part) for part in cell(text).split(";"))
    assert not set(cell(text)) & set("\t\r\n")


async def test_csv_has_one_row_for_each_event(local):
    async with local.client() as client:
        await client.plan(query := '=HYPERLINK("7"), 東京\nthanks')
        await client.run("get order 7")
    text = b"".join([line async for line in csv_lines(local.reader)]).decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert len(rows) == len(await events_in(local.reader)) == text.count("\n") - 1
    formula, planned, checked, finished = [row for row in rows if row["kind"] != "configured"]
    assert formula["query"] == "'" + query.replace("\n", "\\n")
    assert (checked["arguments"], finished["status"], finished["plan_id"]) == (
        '{"order_id":7}',
        "ok",
        planned["id"],
    )
