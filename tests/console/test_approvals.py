import threading

import pytest
import pytest_asyncio

from routebus.handlers import execution
from tests.console.desk import MARKUP
from tests.support.browser import PHONE, expecting, tab_to
from tests.support.bus import eventually
from tests.support.http import Reply

pytestmark = [pytest.mark.asyncio(loop_scope="session"), pytest.mark.xdist_group("console")]
expect = expecting()


@pytest_asyncio.fixture(autouse=True, loop_scope="session")
async def _empty_inbox(desk):
    await desk.clear_inbox()


async def test_on_a_phone_the_keyboard_alone_approves_the_exact_call(desk, page):
    arguments = {"amount": 41, "why": f"{MARKUP} \u202etxt.exe"}
    plan = await desk.agent.plan("refund the customer", arguments=arguments)
    id = (await desk.agent.execute(plan)).results[0].approval_id
    await page.set_viewport_size(PHONE)
    await desk.open(page, "reviewer", f"approvals/{id}")
    card = page.locator(".approval")
    await expect(card).to_contain_text("</script> \\u{202e}txt.exe")
    await expect(card.locator(".quote")).to_contain_text("refund the customer")
    await expect(card.locator(".badge, .description")).to_have_text(["write", "Refund a customer"])
    assert await page.locator("main img, main script").count() == 0
    await tab_to(page, page.get_by_role("button", name="Approve"))
    await page.keyboard.press("Enter")
    await expect(card.locator(".outcome .badge")).to_have_text("ok")
    assert desk.sent("/refunds") == [arguments]

    await page.goto(f"{desk.url}/#approvals")
    await page.get_by_text("Decided earlier").click()
    await expect(card).to_contain_text("You approved it")


async def test_an_approver_is_told_who_decided_first(desk, page):
    watched, raced = await desk.park(1), await desk.park(2)
    await desk.open(page, "reviewer", "approvals")
    first, second = page.locator(".approval").nth(0), page.locator(".approval").nth(1)
    await first.get_by_label("Note").fill("do not pay this")
    await desk.second.approve(watched, note="looks fine")
    await expect(first).to_contain_text(
        "second approved it: “looks fine” Your note was not sent: “do not pay this”"
    )
    await expect(first.locator(".outcome .badge")).to_have_text("ok")

    async def get_there_first(route):
        await desk.second.approve(raced)
        await route.continue_()

    await page.route("**/reject", get_there_first)
    await second.get_by_role("button", name="Reject").click()
    await expect(second).to_contain_text("Your rejection came too late. second approved it.")


async def test_the_outcome_is_shown_after_an_outage_which_looks_like_one(desk, page):
    desk.api.reply(Reply(json={}, delay=(release := threading.Event())), path="/refunds")
    id = await desk.park(3)
    await desk.open(page, "reviewer", "approvals")
    await expect(page.locator("#waiting")).to_have_text("1")

    async def die_with_it(route):
        await desk.bus.stop("gateway")
        await route.abort()
        await desk.bus.client.as_caller("reviewer").approve(id)

    await page.route("**/approve", die_with_it)
    await page.get_by_role("button", name="Approve").click()
    try:
        await expect(page.locator("#waiting")).to_have_text("?")
        await expect(page.locator("main")).to_contain_text("The inbox cannot be read")
        await expect(page.locator(".approval")).to_contain_text(
            "Whether your decision was recorded is not known"
        )
        await eventually(lambda: desk.sent("/refunds"))
    finally:
        release.set()
        await desk.bus.start("gateway")
    await expect(page.locator(".approval")).to_contain_text("You approved it")
    await expect(page.locator(".outcome .badge")).to_have_text("ok")


async def test_the_badge_counts_past_the_listing_and_a_revoked_token_asks_to_sign_in(desk, page, monkeypatch):
    monkeypatch.setattr(execution, "MAX_LISTED", 2)
    for amount in range(3):
        await desk.park(amount)
    await desk.open(page, "reviewer", "approvals")
    await expect(page.locator("#waiting")).to_have_text("3")
    await expect(page.locator("main")).to_contain_text("1 more")
    await page.evaluate("sessionStorage.setItem('routebus-token', 'revoked')")
    await expect(page.get_by_role("alert")).to_contain_text("not one of the gateway's")
    await expect(page.get_by_label("Token")).to_be_focused()


async def test_an_unknown_write_is_settled(desk, page):
    desk.api.reply(Reply(drop=True), path="/issues")
    lost = await desk.agent.call("desk.issueCreate", {"title": "Lost"})
    await desk.open(page, "reviewer", f"approvals/{lost.id}-0")
    card = page.locator(".unsettled", has_text="Lost")
    await card.get_by_role("button", name="It never arrived").click()
    await expect(card).to_contain_text("You settled it as not sent")
    await expect(page.get_by_role("alert")).to_have_count(0)
    assert (await desk.agent.result(lost.id)).results[0].status == "not_sent"
