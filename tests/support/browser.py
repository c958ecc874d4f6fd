"""Chromium, for tests of the console."""

from contextlib import asynccontextmanager

from tests.support import needs

PHONE = {"width": 360, "height": 740}


def expecting():
    expect = needs.module("playwright.async_api").expect
    expect.set_options(timeout=45_000)
    return expect


async def tab_to(page, target):
    """Press Tab until `target` has the focus."""
    await target.wait_for()
    for _ in range(150):
        if await target.evaluate("node => node === document.activeElement"):
            return
        await page.keyboard.press("Tab")
    raise AssertionError(f"the keyboard cannot reach {target}")


@asynccontextmanager
async def chromium():
    async with needs.module("playwright.async_api").async_playwright() as driver:
        browser = await driver.chromium.launch(executable_path=needs.program("chromium"))
        yield browser
        await browser.close()


@asynccontextmanager
async def watched_page(browser):
    """It fails its test on a script error, a breach of the CSP, or a request beyond loopback."""
    page, faults = await browser.new_page(), []
    local = ("http://127.0.0.1:", "http://localhost:")
    page.set_default_timeout(45_000)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield page
    await page.close()
    assert faults == []
