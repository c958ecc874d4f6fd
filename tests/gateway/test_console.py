import json

import pytest
import pytest_asyncio

from routebus import load_tools
from tests.gateway.shop import MARKUP, TOKENS
from tests.support import needs
from tests.support.http import HttpServer, Reply

pytestmark = pytest.mark.asyncio(loop_scope="session")
playwright = needs.module("playwright.async_api")
expect = playwright.expect
expect.set_options(timeout=60_000)


@pytest_asyncio.fixture(scope="module", loop_scope="session")
async def browser():
    async with playwright.async_playwright() as driver:
        chromium = await driver.chromium.launch(executable_path=needs.program("chromium"))
        yield chromium
        await chromium.close()


@pytest_asyncio.fixture(loop_scope="session")
async def page(browser):
    """It fails its test on a script error, a breach of the CSP, or a request beyond loopback."""
    page, faults = await browser.new_page(), []
    page.set_default_timeout(60_000)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.on(
        "request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url)
    )
    yield page
    await page.close()
    assert faults == []


async def sign_in(page, site, token, view="playground"):
    await page.goto(f"{site.url}/#{view}")
    await page.get_by_label("Token").fill(token)
    await page.get_by_role("button", name="Sign in").click()


async def ask(page, query, arguments=""):
    await page.get_by_label("Arguments").fill(arguments)
    await page.get_by_label("Request").fill(query)
    await page.get_by_label("Request").press("Enter")


async def assert_markup_stayed_text(page):
    assert await page.locator("main img, main script").count() == 0
    assert await page.title() == "Routebus"


async def test_the_playground_shows_a_plan_and_runs_it_once(site, page):
    await page.goto(f"{site.url}/#token={TOKENS['operator']}")
    await ask(page, "🚲 get bike 7")
    assert "token" not in page.url
    await expect(page.locator("tr.chosen")).to_contain_text("shop.getBike")
    await expect(page.locator("mark")).to_have_text("7")
    await expect(page.locator(".badge")).to_have_text("allow")
    assert site.shop.requests == []
    await page.get_by_role("button", name="Run", exact=True).dblclick()
    await expect(page.locator(".outcome")).to_contain_text("Tourer")
    assert len(site.shop.requests) == 1

    await ask(page, "delete bike 7")
    await expect(page.locator(".badge")).to_have_text(["deny"])
    await expect(page.get_by_role("button", name="Run", exact=True)).to_be_disabled()
    await page.get_by_role("button", name="shop.getBike").click()
    await expect(page.locator("tr.chosen")).to_contain_text("shop.getBike")
    await ask(page, "compose a sonnet")
    await expect(page.get_by_role("heading", name="No route")).to_be_visible()
    await ask(page, "get a bike", "{bike")
    await expect(page.get_by_role("alert")).to_contain_text("not JSON")


async def test_a_large_id_keeps_its_digits(site, page):
    await page.goto(f"{site.url}/#token={TOKENS['operator']}")
    await ask(page, "get a bike", '{"bike_id": 9007199254740993}')
    await page.get_by_role("button", name="Run", exact=True).click()
    await expect(page.locator(".outcome")).to_be_visible()
    assert [request.path for request in site.shop.requests] == ["/bikes/9007199254740993"]


async def test_signing_in_and_roles(site, page):
    await sign_in(page, site, "wrong", "audit")
    await expect(page.get_by_role("alert")).to_contain_text("not one of the gateway's")
    await sign_in(page, site, TOKENS["agent"], "audit")
    await expect(page.locator("main")).to_have_text("This view needs the admin role.")
    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_label("Token")).to_be_visible()


async def test_the_inbox_shows_the_exact_call_and_approves_it(site, page):
    await sign_in(page, site, TOKENS["reviewer"], "approvals")
    arguments = {"quantity": 41, "note": f"{MARKUP} \u202etxt.exe"}
    await site.post("agent", "/v1/call", route="shop.createOrder", arguments=arguments)
    card = page.locator(".approval", has_text='"quantity": 41')
    await expect(card).to_contain_text("</script> \\u{202e}txt.exe")
    await assert_markup_stayed_text(page)
    await card.get_by_role("button", name="Approve").click()
    await expect(card.locator(".badge")).to_have_text("ok")
    assert [request.json for request in site.shop.requests] == [arguments]


async def test_the_catalog_lists_routes_and_what_a_version_changed(site, page, tmp_path):
    for description in ("Ring the bell", MARKUP):
        listed = {"tools": [{"name": "ring", "description": description, "inputSchema": {"type": "object"}}]}
        (tmp_path / "bell.json").write_text(json.dumps(listed))
        await site.bus.register(*(await load_tools(tmp_path / "bell.json", name="bell")).tools)
    try:
        await sign_in(page, site, TOKENS["operator"], "catalog")
        await expect(page.locator("del")).to_have_text("Ring the bell")
        await expect(page.locator("ins")).to_have_text(MARKUP)
        await page.get_by_label("Filter").fill("getmanual")
        await expect(page.locator(".pager")).to_contain_text("1–1 of 1")
        await page.get_by_text("shop.getManual").click()
        await expect(page.locator(".unfolded", has_text="Fingerprint")).to_contain_text(MARKUP)
        await assert_markup_stayed_text(page)
    finally:
        await site.bus.registry.remove(["bell"])


async def test_the_trail_is_live_and_tells_a_story(site, page):
    await sign_in(page, site, TOKENS["operator"], "audit")
    await expect(page.locator(".service.good", has_text="gateway")).to_have_text("gateway ×2")
    await site.post(
        "other",
        "/v1/run",
        query=f"get the bike by its id, please {MARKUP}",
        only=["shop.getBike"],
        arguments={"bike_id": 7},
    )
    await page.locator(".event", has_text="get the bike by its id, please").click()
    await expect(page.locator(".timeline strong")).to_have_text(["planned", "checked", "finished"])
    await expect(page.locator(".timeline")).to_contain_text("</script>")
    await expect(page.locator(".bare", has_text="shop.getBike")).to_be_visible()
    assert (await page.locator(".chart").first.locator("div[title]:not([title='0 events'])").count()) > 0
    await assert_markup_stayed_text(page)


async def test_a_page_on_another_port_cannot_make_a_call(site, page):
    with HttpServer() as other:
        other.reply(Reply(body="<p>Another site</p>", headers={"Content-Type": "text/html"}))
        await page.goto(other.url)
        await page.evaluate(
            """async ([url, body]) => {
                await fetch(url, {method: "POST", body, mode: "no-cors"}).catch(() => {});
                const headers = {"Content-Type": "application/json"};
                await fetch(url, {method: "POST", body, headers}).catch(() => {});
            }""",
            [f"{site.url}/v1/call", json.dumps({"route": "shop.getManual"})],
        )
    assert site.shop.requests == []
