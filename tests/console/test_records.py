"""The catalog, the audit view, and what all views share."""

import asyncio
import json
import re
from datetime import datetime

import pytest

from routebus.config.backends import DecisionConfig
from tests.console.desk import MARKUP, TOKENS
from tests.support.browser import PHONE, expecting, tab_to
from tests.support.http import HttpServer, Reply

pytestmark = [pytest.mark.asyncio(loop_scope="session"), pytest.mark.xdist_group("console")]
expect = expecting()


async def test_signing_in_and_roles(desk, page):
    await page.goto(f"{desk.url}/#audit")
    for token, shown in (("wrong", "not one of the gateway's"), (TOKENS["agent"], "needs the admin role")):
        await page.get_by_label("Token").fill(token)
        await page.get_by_role("button", name="Sign in").click()
        await expect(page.locator("main")).to_contain_text(shown)
    await expect(page.locator("nav a:visible")).to_have_text(["Playground", "Catalog"])
    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_label("Token")).to_be_visible()


async def test_the_catalog_is_searched_by_words_and_follows_changes(desk, page):
    await desk.open(page, "operator", "catalog")
    await page.get_by_label("Search").fill("creating issues")
    await expect(page.locator(".pager")).to_contain_text("1–1 of 1")
    await page.get_by_text("desk.issueCreate").click()
    shown = page.locator(".arguments")
    for detail in ("One of low high", "string (date)", "list of integer", "reporter.vip"):
        await expect(shown).to_contain_text(detail)
    try:
        await desk.publish(lambda paths: paths["/issues"]["post"].update(summary=f"Create an issue {MARKUP}"))
        await expect(page.locator(".unfolded", has_text="Fingerprint")).to_contain_text(MARKUP)
        await desk.publish(lambda paths: paths.pop("/refunds"), accept=False)
        held = page.locator(".card", has_text="Held back")
        await held.get_by_text("it breaks existing calls").click()
        await expect(held.locator(".change", has_text="refund")).to_be_visible()
        await expect(held).to_contain_text("routebus tools sync desk --accept --fingerprint")
        assert await page.locator("main img, main script").count() == 0
    finally:
        await desk.publish()
    await expect(held).to_have_count(0)


async def test_gaps_show_requests_as_text_and_lead_to_their_timeline(desk, page):
    for city in ("Oslo", "Lima"):
        await desk.agent.plan(f"weather forecast, weather outlook for {city}")
    plan = await desk.agent.plan(f"list the issues {MARKUP}")
    await desk.agent.feedback(plan.id, correct=False, route="desk.refund")
    await desk.open(page, "operator", "gaps")
    await expect(page.locator("tr", has_text="Oslo")).to_contain_text("Add a tool")
    await expect(page.locator("main")).to_contain_text(MARKUP)
    assert await page.locator("main img, main script").count() == 0
    await page.locator("tr", has_text="desk.refund").last.get_by_role("link", name="Timeline").first.click()
    await expect(page.locator(".card.open")).to_contain_text("list the issues")


async def test_every_event_can_be_reached_and_the_address_keeps_the_search(desk, page):
    busy = desk.bus.client.as_caller("busy-1")
    await asyncio.gather(*(busy.call("desk.absent") for _ in range(130)))
    await desk.open(page, "operator", "audit")
    await page.get_by_label("Caller").fill("busy-*")
    await page.get_by_label("Status").select_option("not_sent")
    await page.get_by_role("button", name="Search").click()
    await expect(page.locator(".tile", has_text="Calls").locator("strong")).to_have_text("130")
    older = page.get_by_role("link", name="Older")
    await expect(older).to_be_visible()
    newest = await page.locator(".event").count()
    await older.click()
    await page.reload()
    await expect(page.locator(".event")).to_have_count(130 - newest)
    await expect(page.get_by_label("Caller")).to_have_value("busy-*")
    await expect(page.locator(".event time").first).to_contain_text(str(datetime.now().year))
    await expect(older).to_have_count(0)
    await page.goto(f"{desk.url}/#audit?caller=busy-1&until=2020-01-01T00:00:00Z")
    await expect(page.get_by_text("No event matches")).to_be_visible()


async def test_the_charts_count_truly_and_an_open_story_goes_on(desk, page):
    me = desk.bus.client.as_caller("counted")
    await me.run("get issue 1")
    await me.plan("compose a sonnet")
    await me.plan("get an issue", only=["desk.getIssue"])
    await me.call("desk.deleteIssue", {"number": 1})
    await me.call("desk.absent")
    desk.api.reply(Reply(drop=True), Reply(422), path="/issues")
    lost, _ = [await me.call("desk.issueCreate", {"title": title}) for title in "ab"]
    await desk.second.settle(f"{lost.id}-0", "ok")
    _, parked = await me.run("refund the customer", arguments={"amount": 1, "why": MARKUP})
    await desk.open(page, "operator", "audit?caller=counted")
    outcomes, routes = (page.locator(".card", has_text=title) for title in ("Outcomes", "Busiest routes"))
    for rare in ("unknown", "failed", "denied", "not sent", "no route", "settled"):
        await expect(outcomes.locator("tr", has_text=rare).locator(".number")).to_have_text("1")
    await expect(routes.locator("tr", has_text="getIssue").locator(".number")).to_have_text("1")

    await page.locator(".event", has_text="refund the customer").click()
    await expect(page.locator(".timeline .badge").last).to_have_text("pending")
    await desk.bus.client.as_caller("sam").approve(f"{parked.id}-0")
    await expect(page.locator(".timeline .badge").last).to_have_text("ok")
    await page.get_by_role("button", name="No", exact=True).click()
    await expect(page.locator(".feedback .badge")).to_have_text("wrong")
    assert await page.locator("main img, main script").count() == 0
    await page.goto(f"{desk.url}/#audit?approver=sam")
    await expect(page.locator(".event .badge")).to_have_text(["approved"])
    await page.goto(f"{desk.url}/#audit?id={parked.id}")
    await expect(page.locator(".event").last).to_contain_text("refund the customer")


async def test_a_decision_worker_that_is_not_running_is_shown_down(desk, page, monkeypatch):
    monkeypatch.setattr(desk.bus.config, "decision", DecisionConfig(enabled=True, backend="small"))
    await desk.open(page, "operator", "audit")
    await expect(page.locator(".service.bad")).to_have_text("decision-worker small down")


async def test_every_view_fits_a_phone_and_names_its_controls(desk, page):
    await desk.park(9, why="x" * 300)
    await page.set_viewport_size(PHONE)
    await desk.open(page, "operator")
    views = {"playground/desk.issueCreate": ".verdict .badge", "catalog": ".pager", "approvals": ".approval"}
    for view, ready in (views | {"audit": ".event"}).items():
        await page.goto(f"{desk.url}/#{view}")
        await expect(page.locator(ready).first).to_be_visible()
        assert await page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], view
        assert await page.evaluate(
            "[...document.querySelectorAll('.trail, nav')].every(n => n.scrollWidth <= n.clientWidth)"
        ), view
        tree = await page.locator("body").aria_snapshot()
        assert not re.search(r"- (button|textbox|combobox|searchbox|link)(:|$)", tree, re.MULTILINE), view


async def test_the_keyboard_alone_finds_a_route_runs_it_and_reads_its_story(desk, page):
    async def use(target, text=""):
        await tab_to(page, target)
        await page.keyboard.type(text)
        await page.keyboard.press("Enter")

    await desk.open(page, "operator")
    await use(page.locator("nav").get_by_role("link", name="Catalog"))
    await use(page.get_by_label("Search"), "get issue")
    await expect(page.locator(".pager")).to_contain_text("1–1 of 1")
    await use(page.locator("summary", has_text="desk.getIssue"))
    await use(page.get_by_role("link", name="Open in the playground"))
    await use(page.get_by_label("number"), "77")
    await expect(page.locator(".launch button")).to_be_enabled()
    await use(page.locator(".launch button"))
    await expect(page.locator(".run .badge")).to_have_text("ok")
    await use(page.locator("nav").get_by_role("link", name="Audit"))
    await use(page.get_by_label("Caller"), "operator")
    await use(page.locator(".event").first)
    await expect(page.locator(".timeline")).to_contain_text('{"number":77}')


async def test_a_page_on_another_port_cannot_make_a_call(desk, page):
    with HttpServer() as other:
        other.reply(Reply(body="<p>Another site</p>", headers={"Content-Type": "text/html"}))
        await page.goto(other.url)
        await page.evaluate(
            """async ([url, body, token]) => {
                await fetch(url, {method: "POST", body, mode: "no-cors"}).catch(() => {});
                const headers = {"Content-Type": "application/json", Authorization: `Bearer ${token}`};
                await fetch(url, {method: "POST", body, headers}).catch(() => {});
            }""",
            [f"{desk.url}/v1/call", json.dumps({"route": "desk.getManual"}), TOKENS["agent"]],
        )
    assert desk.api.requests == []
