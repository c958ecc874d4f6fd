import asyncio
import gzip
import logging
import os
import signal
import sys
from contextlib import suppress
from urllib.parse import parse_qs

import psutil
import pytest

from routebus.base.errors import UnavailableError
from routebus.catalog.responses import check_output
from routebus.config.tools import ToolConfig
from routebus.sources.load import load_declared
from routebus.transports.mcp.session import link_to, session_over
from routebus.transports.secrecy import Secrets
from tests.support.bus import eventually
from tests.support.http import Reply
from tests.transports import counter_server
from tests.transports.specs import mcp_route, routes_of

COUNTER = [sys.executable, "-I", "-S", counter_server.__file__]
BUMP, ABOUT, SAY = mcp_route("bump"), mcp_route("about"), mcp_route("say_back")
KEY = "Zq7vR2mKw9Tt4x"


def text(value):
    return {"type": "text", "text": value}


def open_session(config):
    return session_over(link_to(config, secrets := Secrets()), secrets)


async def gone(pid):
    async with asyncio.timeout(30):
        while psutil.pid_exists(pid):
            await asyncio.sleep(0.01)
    await asyncio.sleep(0.05)


@pytest.mark.parametrize(("shared", "counts"), [(False, [1, 2, 1, 3]), (True, [1, 2, 3, 4])])
async def test_a_session_stays_open_for_its_caller(connect, shared, counts):
    call = connect(mcp=COUNTER, share_session=shared)
    assert [(await call(BUMP, caller=who)).data["n"] for who in ("ada", "ada", "bob", "ada")] == counts


async def test_a_shared_session_is_not_shared_across_credentials(connect, tmp_path):
    for name in ("ada", "bob"):
        (tmp_path / name).write_text(name)  # too short to be redacted
    call = connect(mcp=COUNTER, share_session=True, env={"KEY": f"file:{tmp_path}/{{caller}}"})
    ada, bob, again, eve = [await call(ABOUT, caller=who) for who in ("ada", "bob", "ada", "eve")]
    assert (ada.data["key"], bob.data["key"], again.data) == ("ada", "bob", ada.data)
    assert (eve.status, eve.error.code) == ("not_sent", "no_credential")


async def test_concurrent_calls_share_one_child_which_ends_on_close(connect, capfd):
    call = connect(mcp=COUNTER)
    (pid,) = {outcome.data["pid"] for outcome in await asyncio.gather(*(call(ABOUT) for _ in range(8)))}
    await call.invoker.aclose()
    assert not psutil.pid_exists(pid) and capfd.readouterr().err == ""
    assert (await call(ABOUT)).status == "not_sent"


async def test_callers_past_the_bound_take_turns_and_never_share(connect):
    call = connect(mcp=COUNTER, sessions=2)
    outcomes = await asyncio.gather(*(call(ABOUT, caller=f"c{n}") for n in range(5)))
    pids = [outcome.data["pid"] for outcome in outcomes]
    assert len(set(pids)) == 5
    async with asyncio.timeout(30):
        while sum(map(psutil.pid_exists, pids)) > 2:
            await asyncio.sleep(0.01)


async def test_a_child_that_died_while_idle_is_replaced_before_a_write(connect):
    call = connect(mcp=COUNTER)
    os.kill(pid := (await call(ABOUT)).data["pid"], signal.SIGKILL)
    await gone(pid)
    outcome = await call(BUMP)
    assert outcome.data == {"n": 1} and "state from earlier calls is gone" in outcome.warnings[0]


@pytest.mark.parametrize(("read", "status"), [(False, "unknown"), (True, "failed")])
async def test_death_in_a_call(connect, secret, read, status):
    call = connect(mcp=COUNTER, env={"KEY": secret(KEY)})
    outcome = await call(mcp_route("die"), read=read)
    assert outcome.status == status and "out of ink, with key [redacted]" in outcome.error.message
    assert (await call(ABOUT)).data["key"] == "[redacted]"


async def test_a_call_that_times_out_leaves_the_session_whole(connect):
    call = connect(mcp=COUNTER)
    await call(BUMP)
    assert (await call(mcp_route("hang"), seconds=0.2)).status == "unknown"
    assert (await call(SAY, {"content": "\ud800"})).status == "not_sent"
    assert (await call(BUMP)).data == {"n": 2}


@pytest.mark.parametrize(
    ("command", "says"),
    [
        (["no-such-mcp-server"], "was not found"),
        ([sys.executable, "-S", "-c", "raise SystemExit('no repository')"], "no repository"),
        ([sys.executable, "-S", "-c", "import sys; sys.stdin.read()"], "could not be reached"),
    ],
)
async def test_a_server_that_does_not_start_is_not_sent(connect, command, says):
    outcome = await connect(mcp=command)(BUMP, seconds=0.5 if "reached" in says else 60)
    assert outcome.status == "not_sent" and says in outcome.error.message
    assert "Group" not in outcome.error.message


async def test_a_command_is_found_beside_the_interpreter(connect, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert (await connect(mcp=[os.path.basename(sys.executable), *COUNTER[1:]])(BUMP)).status == "ok"  # noqa: PTH119


async def test_results_and_errors(connect):
    call, image = connect(mcp=COUNTER), {"type": "image", "mimeType": "image/png", "data": "AA=="}
    for result, data in [
        ({"content": [text("shown")], "structuredContent": {"a": 1}}, {"a": 1}),
        ({"content": [text('{"a": 1}')]}, {"a": 1}),
        ({"content": [text("1e5")]}, "1e5"),
        ({"content": [text("[draft"), image]}, ["[draft", "data:image/png;base64,AA=="]),
        ({}, None),
    ]:
        assert (await call(SAY, result)).data == data
    refused = await call(SAY, {"isError": True, "content": [text("no such zone")]})
    assert (refused.status, refused.error.message) == ("failed", "no such zone")
    missing = await call(mcp_route("absent"))
    assert (missing.status, missing.error.message) == ("failed", "no such thing")


async def test_a_result_that_strays_is_a_warning_and_wire_names_are_used(connect):
    (tool,) = (await load_declared("api", ToolConfig(mcp=COUNTER))).tools
    target = routes_of(tool)["say_back"]
    outcome = await connect(mcp=COUNTER)(target, {"structuredContent": {"n": "one"}})
    assert outcome.data == {"n": "one"} and "field n " in check_output(target, outcome.data)[0]


async def test_open_session_raises_plain_errors(server):
    with pytest.raises(KeyError):
        async with open_session(ToolConfig(mcp=COUNTER)):
            raise KeyError("the caller's own")
    server.reply(Reply(401))
    with pytest.raises(UnavailableError, match="401"):
        async with open_session(ToolConfig(mcp=server.url)):
            pass


class Hosted:
    """The counter behind HTTP, with sessions; `fault` answers the next tool call."""

    def __init__(self, server):
        self.sessions, self.fault, self.calls = {}, None, 0
        server.reply(Reply(307, headers={"Location": "/mcp/"}), path="/mcp").reply(self.answer, path="/mcp/")
        self.url = f"{server.url}/mcp"

    def answer(self, request):
        if request.method != "POST":
            return Reply(405)
        message, session = request.json, request.headers["Mcp-Session-Id"]
        if message["method"] == "initialize":
            self.sessions[session := os.urandom(4).hex()] = counter_server.Counter()
        self.calls += message["method"] == "tools/call"
        if message["method"] == "tools/call" and self.fault:
            fault, self.fault = self.fault, None
            return fault
        if session not in self.sessions:
            return Reply(404 if session else 400)
        reply = self.sessions[session].answer(message)
        return Reply(200 if reply else 202, json=reply, headers={"Mcp-Session-Id": session})


@pytest.fixture
def hosted(server):
    return Hosted(server)


async def test_over_http_a_secret_goes_out_and_never_comes_back(server, hosted, connect, secret, caplog):
    caplog.set_level(logging.DEBUG)
    outcome = await connect(mcp=hosted.url, credentials={"any": secret(KEY)})(SAY, {"content": [text(KEY)]})
    assert outcome.data == "[redacted]" and KEY not in caplog.text
    assert {request.headers["Authorization"] for request in server.requests} == {f"Bearer {KEY}"}
    assert sum(b"tools/call" in request.body for request in server.requests) == 1


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (Reply(drop=True), "unknown"),
        (Reply(504), "unknown"),
        (Reply(202), "unknown"),
        (Reply(body="{oops", headers={"Content-Type": "application/json"}), "unknown"),
        (Reply(body="event: message\n", headers={"Content-Type": "text/event-stream"}), "unknown"),
        (Reply(307, headers={"Location": "/mcp/"}), "failed"),
        (Reply(403, json={"why": "no"}), "failed"),
    ],
)
async def test_over_http_a_write_is_sent_once(hosted, connect, fault, status):
    call, hosted.fault = connect(mcp=hosted.url), fault
    assert ((await call(BUMP)).status, hosted.calls) == (status, 1)
    assert (await call(BUMP)).status == "ok"


@pytest.mark.parametrize("media_type", ["application/json", "text/event-stream"])
async def test_over_http_a_compression_bomb_is_refused_by_name(hosted, connect, media_type):
    headers = {"Content-Type": media_type, "Content-Encoding": "gzip"}
    hosted.fault = Reply(body=gzip.compress(b" " * 2**20) * 500, headers=headers)
    assert (await connect(mcp=hosted.url)(BUMP, read=True)).error.code == "response_too_large"


@pytest.mark.parametrize(("read", "statuses"), [(True, ["ok"]), (False, ["failed", "ok"])])
async def test_over_http_a_forgotten_session_is_opened_again(hosted, connect, read, statuses):
    call = connect(mcp=hosted.url)
    await call(BUMP)
    hosted.sessions.clear()
    assert [(await call(BUMP, read=read)).status for _ in statuses] == statuses


async def test_over_http_a_server_that_has_gone_is_not_sent(server, hosted, connect):
    call = connect(mcp=hosted.url)
    await call(BUMP)
    server.close()
    assert [(await call(BUMP, caller=who)).status for who in ("ada", "bob")] == ["not_sent", "not_sent"]


async def test_over_http_a_grant_names_the_server_as_its_resource(hosted, other, connect, secret):
    other.reply(Reply(json={"access_token": KEY, "token_type": "Bearer"}))
    grant = {"token_url": other.url, "client_id": "me", "client_secret": secret("opensesame")}
    assert (await connect(mcp=f"{hosted.url}?team=web", credentials={"any": grant})(BUMP)).status == "ok"
    assert parse_qs(other.requests[0].body.decode())["resource"] == [hosted.url]


async def test_over_http_credentials_do_not_follow_a_redirect(server, other, connect, secret):
    server.reply(Reply(307, headers={"Location": other.url}))
    outcome = await connect(mcp=server.url, headers={"X-Key": secret(KEY)})(BUMP)
    assert (outcome.status, other.requests) == ("not_sent", [])


@pytest.mark.parametrize(
    ("code", "status"), [(-32602, "failed"), (-32000, "unknown"), (-32001, "unknown"), (-32603, "unknown")]
)
async def test_a_write_has_failed_only_if_the_error_shows_it(connect, code, status):
    call = connect(mcp=COUNTER)
    assert (await call(mcp_route("refuse"), {"code": code, "message": "no"})).status == status
    assert (
        await call(SAY, {"isError": True, "content": [text("the request timed out")]})
    ).status == "unknown"


async def test_a_busy_server_does_not_outlive_a_killed_executor(tmp_path):
    program = """if True:
        import asyncio, sys
        from routebus.config.tools import ToolConfig
        from routebus.transports.mcp.session import link_to, session_over
        from routebus.transports.secrecy import Secrets

        async def main():
            async with session_over(link_to(ToolConfig(mcp=sys.argv[2:]), Secrets()), Secrets()) as client:
                await client.session.call_tool("toil", {"file": sys.argv[1]})

        asyncio.run(main())
    """
    note = tmp_path / "pid"
    executor = await asyncio.create_subprocess_exec(sys.executable, "-c", program, note, *COUNTER)
    server = psutil.Process(int(await eventually(lambda: note.exists() and note.read_text())))
    executor.kill()
    await executor.wait()
    with suppress(psutil.NoSuchProcess):
        await eventually(lambda: server.status() == psutil.STATUS_ZOMBIE, 10)
