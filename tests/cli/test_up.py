"""Real processes, from start to finish."""

import os
import signal
import subprocess
import time

import pytest

from tests.support import needs
from tests.support.cli import COMMAND, routebus, up
from tests.support.gitea import Gitea
from tests.support.nats import NatsServer

TIME = '[tools.time]\nmcp = ["mcp-server-time"]\ntrust_hints = true\n'
GITEA = """\
[tools.gitea]
openapi = "{gitea.document_url}"
base_url = "{gitea.base_url}"
credentials = {{ AuthorizationHeaderToken = "env:GITEA_TOKEN" }}
"""


def until(probe, seconds=60):
    give_up = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < give_up
        time.sleep(0.1)
    return value


def descendants(process):
    return needs.module("psutil").Process(process.pid).children(recursive=True)


def survivors(processes):
    psutil, alive = needs.module("psutil"), []
    for process in processes:
        try:
            alive += [process] * (process.status() != psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            continue
    return alive


def test_up_runs_restarts_and_leaves_nothing(tmp_path):
    needs.program("mcp-server-time")
    needs.program("nats-server")
    (tmp_path / "routebus.toml").write_text(TIME)
    with up(tmp_path) as stack:
        tokyo = ["run", "What time is it in Tokyo?", "--server", stack.url, "--json"]
        assert routebus(*tokyo).json["results"][0]["data"]["timezone"] == "Asia/Tokyo"
        assert routebus("doctor", "--server", stack.url).code == 0
        (tmp_path / "other.toml").write_text('[[policy.rules]]\neffect = "deny"\n')
        explain = ["policy", "explain", "time.get_current_time", "--server", stack.url]
        assert routebus(*explain).err == ""
        assert "running executor's policy" in routebus(*explain, "--config", "other.toml").err
        taken = subprocess.run([*COMMAND, "up", "--port", "0"], capture_output=True, text=True)
        assert taken.returncode == 1 and "another `routebus up`" in taken.stderr

        first = descendants(stack)
        for process in first:
            if {"planner", "executor", "-js"} & set(process.cmdline()):
                process.kill()
        until(lambda: routebus(*tokyo, "--timeout", 5).code == 0)
        assert "restarting" in (tmp_path / "up.err").read_text()
        everything = first + descendants(stack)
        stack.send_signal(signal.SIGINT)
        assert stack.wait(60) == 0
        until(lambda: not survivors(everything), 10)
    with up(tmp_path) as stack:
        assert len(routebus("tools", "history", "--server", stack.url, "--json").lines) == 1
        everything = descendants(stack)
        stack.kill()
        until(lambda: not survivors(everything), 10)


@pytest.mark.parametrize(
    ("text", "env", "words"),
    [
        ('[tools.crm]\nopenapi = "none.json"', {}, "none.json"),
        ("[decision]\nenabled = true", {}, "decision.backend"),
        ("", {"NATS_SERVER_BIN": "/none"}, "NATS_SERVER_BIN"),
    ],
    ids=["document", "service", "server"],
)
def test_up_says_why_it_cannot_start(tmp_path, text, env, words):
    needs.program("nats-server")
    (tmp_path / "routebus.toml").write_text(text)
    done = subprocess.run(
        [*COMMAND, "up", "--port", "0"], env=os.environ | env, capture_output=True, text=True
    )
    assert (
        (done.returncode, done.stdout) == (2, "") and words in done.stderr and "Traceback" not in done.stderr
    )


def test_a_service_waits_for_nats_and_stops_cleanly_without_it(tmp_path):
    server = NatsServer(tmp_path / "nats")
    command = [*COMMAND, "serve", "executor", "--server", server.url]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as service:
        try:
            assert "bus.error" in service.stderr.readline()
            server.start()
            assert any("service.ready" in line for line in service.stderr)
            server.close()
            service.terminate()
            assert "Traceback" not in service.communicate(timeout=60)[1] and service.returncode == 0
        finally:
            service.kill()
            server.close()


def test_the_demo():
    needs.program("jupyter-server")
    needs.program("nats-server")
    done = subprocess.run([*COMMAND, "demo"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for shown in ('"Asia/Tokyo"', "Fix the footer", '"kernels": 0', "git-is-read-only", "no route"):
        assert shown in done.stdout
    for shown in ('"shelf": "M"', '"count": 23', "“Melville”"):
        assert shown in done.stdout + done.stderr
    assert "last_activity" not in done.stdout and "Start the site" not in done.stdout


def test_a_real_gitea(tmp_path):
    needs.program("nats-server")
    config = tmp_path / "routebus.toml"
    with Gitea() as gitea:
        gitea.api("POST", "/orgs", {"username": "acme"})
        gitea.api("POST", "/orgs/acme/repos", {"name": "site"})
        gitea.api("PUT", "/user/starred/acme/site")
        config.write_text(GITEA.format(gitea=gitea))
        with up(tmp_path, env={"GITEA_TOKEN": f"token {gitea.token}"}) as stack:

            def run(query):
                ran = routebus("run", query, "--server", stack.url, "--json")
                assert "results" in ran.json, ran
                return ran.json["results"][0]

            assert len(routebus("tools", "list", "--server", stack.url, "--json").lines) == 467
            assert [repo["name"] for repo in run("List my repositories")["data"]] == ["site"]
            stars = run("How many stars does acme/site have?")["data"]
            assert stars["stars_count"] == 1 and len(stars) < 6
            issue = 'Create an issue in acme/site titled "Broken link"'
            assert run(issue)["status"] == "denied"
            with config.open("a") as file:
                file.write('[[policy.rules]]\neffect = "allow"\noperation = "gitea.issueCreateIssue"\n')
            until(lambda: run(issue)["status"] == "ok")
        assert [found["title"] for found in gitea.api("GET", "/repos/acme/site/issues")] == ["Broken link"]
    stored = [path for path in (tmp_path / ".routebus").rglob("*") if path.is_file()]
    assert stored and not any(gitea.token.encode() in path.read_bytes() for path in stored)
