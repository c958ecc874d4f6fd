"""The how-to page's company: its commands, and signing in at a real identity provider."""

import asyncio
import json
import re
from contextlib import asynccontextmanager

import httpx2
import mcp
import msgspec
import pytest
from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import OAuthClientMetadata

from routebus import Client
from routebus.base.errors import ForbiddenError
from routebus.bus.requests import request
from routebus_contracts.callers import HEADER, Caller
from routebus_contracts.discovery import Tools, ToolsRequest
from tests.support.browser import PHONE, chromium, expecting, watched_page
from tests.support.bus import eventually
from tests.support.cli import routebus
from tests.support.examples import Transcript
from tests.teams.company import PAGE, running_company

pytestmark = pytest.mark.xdist_group("company")


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    with running_company(tmp_path_factory.mktemp("company")) as company:
        yield company


class Person:
    """The MCP client's user, who signs in when asked, and the client's store of tokens."""

    def __init__(self, company, name):
        self.company, self.name = company, name
        self.callback = f"{company.site}/never-opened"
        self.tokens = self.client_info = self.answer = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client_info

    async def set_client_info(self, client_info):
        self.client_info = client_info

    async def sign_in(self, url):
        async with httpx2.AsyncClient(trust_env=False) as browser:
            while not str(url).startswith(self.callback):
                typed = {"name": self.name} if "/interaction/" in str(url) else None
                response = await browser.get(url, params=typed)
                assert response.is_redirect, response.text
                url = response.next_request.url
        assert "code" in url.params, url
        self.answer = AuthorizationCodeResult(**url.params)

    async def come_back(self):
        return self.answer

    @asynccontextmanager
    async def connected(self):
        """The client is told nothing but the gateway's address."""
        url = f"{self.company.site}/mcp"
        metadata = OAuthClientMetadata(redirect_uris=[self.callback], token_endpoint_auth_method="none")
        auth = OAuthClientProvider(url, metadata, self, self.sign_in, self.come_back)
        async with (
            httpx2.AsyncClient(auth=auth, timeout=60, trust_env=False) as http,
            mcp.Client(streamable_http_client(url, http_client=http)) as client,
        ):
            yield client


async def use(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).structured_content


def test_the_page_prints_what_it_shows(company, monkeypatch):
    monkeypatch.chdir(company.folder)
    monkeypatch.setenv("ROUTEBUS_SERVER", company.server)
    (block,) = re.findall(r"^```sh\n(.*?)^```$", PAGE, re.M | re.S)
    Transcript().follow(block)
    assert company.issue("Broken link")["user"]["login"] == "web-team"


async def test_an_mcp_client_signs_in_and_its_write_is_approved_from_a_notice(company):
    expect, wendy = expecting(), Person(company, "wendy@example.com")
    async with wendy.connected() as client, chromium() as browser, watched_page(browser) as page:
        parked = await use(client, "ask", query='Create an issue in web-team/site titled "Slow page"')
        assert parked["status"] == "pending_approval"
        (notice,) = await eventually(
            lambda: [r.json["text"] for r in company.hook.requests if parked["id"] in r.json["text"]]
        )
        await page.set_viewport_size(PHONE)
        await page.goto(re.search(r"<(http[^|]*)\|", notice)[1])
        await page.get_by_role("button", name="Continue with localhost").click()
        await page.get_by_label("Name").fill("sam@example.com")
        await page.get_by_role("button", name="Continue").click()
        await expect(page.locator(".approval")).to_contain_text("Asked by wendy@example.com")
        assert page.url == f"{company.site}/#approvals/{parked['approval_id']}"
        await page.get_by_role("button", name="Approve").click()
        await expect(page.locator(".approval .outcome .badge")).to_have_text("ok")
        assert (await use(client, "get_result", id=parked["id"]))["data"]["title"] == "Slow page"

        await page.get_by_role("button", name="Sign out").click()
        await page.get_by_role("button", name="Continue with localhost").click()
        await expect(page.get_by_label("Name")).to_be_visible()
        await page.goto(f"{company.site}/?code=stolen&state=another-tab")
        await expect(page.get_by_role("alert")).to_contain_text("did not begin in this tab")
    assert company.issue("Slow page")["user"]["login"] == "web-team"
    stored = b"".join(f.read_bytes() for f in (company.folder / ".routebus").rglob("*") if f.is_file())
    assert b"wendy@example.com" in stored and wendy.tokens.access_token.encode() not in stored
    wendys = "--caller", wendy.name
    for review in (["replay"], ["what-if", "--config", company.folder / "routebus.toml"]):
        ran = await asyncio.to_thread(routebus, "audit", *review, "--server", company.server, *wendys)
        assert ran.code == 0, ran  # which needs the groups that her token had


async def test_a_user_of_the_bus_cannot_claim_a_group(company):
    claim, users = Caller("agent", ("web",)), company.folder / ".routebus/access/users"
    async with Client(f"file:{users}/owner.url") as owner:
        assert (await owner.vouching_for(claim).tools()).total > 0
    for user in ("agent", "mcp"):
        async with Client(f"file:{users}/{user}.url") as client:
            with pytest.raises(ForbiddenError):
                await client.vouching_for(claim).tools()
            headers = {HEADER: json.dumps(msgspec.to_builtins(claim))}
            asked = client.carrier.nc, "routebus.tools.agent", ToolsRequest(), Tools
            assert (await request(*asked, service="planner", wait=30, headers=headers)).total == 0


async def test_when_the_provider_changes_its_key_only_the_new_one_counts(company):
    async def signed_in(name):
        async with (person := Person(company, name)).connected() as client:
            found = await use(client, "find_tools", query="list issues")
        return person.tokens.access_token, bool(found["tools"])

    old, sees_gitea = await signed_in("wendy@example.com")
    assert sees_gitea
    company.provider.__exit__()
    await asyncio.to_thread(company.provider.__enter__)
    new, sees_gitea = await signed_in("stranger@example.com")
    assert not sees_gitea
    async with httpx2.AsyncClient(base_url=company.site, trust_env=False, timeout=60) as http:
        answers = [await http.get("/v1/me", headers={"Authorization": f"Bearer {t}"}) for t in (old, new)]
    assert [answer.status_code for answer in answers] == [401, 200]
