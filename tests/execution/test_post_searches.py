"""An API whose lists are POSTs with one group of filters for each kind of thing, and whose ids are UUIDs."""

import json
import uuid

import pytest

from routebus.sources.load import load_tools
from routebus_contracts.selections import Select
from tests.execution.test_lookups import WRITES, outcome, run
from tests.planning.helpdesk import FLAG, NUMBER, PAGE, TEXT, UUID, many, record
from tests.support.http import HttpServer, Reply

JOB = record(id=UUID, name=TEXT, paused=FLAG)
STATES = record(any_=many({"type": "string", "enum": ["RUNNING", "PAUSED"]}))
FILTERS = record(**PAGE, jobs=record(name=record(any_=many(TEXT))), runs=record(state=record(type=STATES)))
JOBS = [{"id": str(uuid.UUID(int=n)), "name": f"job-{n}", "paused": n % 2 == 0} for n in range(1, 6)]


class Scheduler(HttpServer):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        for path in ("/jobs/filter", "/inbox/fetch"):
            self.reply(
                lambda r: Reply(json=JOBS[json.loads(r.body or "{}").get("offset", 0) :][:2]), path=path
            )
        self.reply(Reply(json={}), path=f"/jobs/{JOBS[4]['id']}/pause")

    async def tool(self):
        def post(name, answer, body=None, parameters=()):
            returned, sent = ({"content": {"application/json": {"schema": each}}} for each in (answer, body))
            operation = {"operationId": name, "parameters": list(parameters), "responses": {"200": returned}}
            return {"post": operation | ({"requestBody": sent} if body else {})}

        id = {"name": "id", "in": "path", "required": True, "schema": UUID}
        paths = {
            "/jobs/filter": post("read_jobs", many(JOB), FILTERS),
            "/jobs/count": post("count_jobs", NUMBER, FILTERS),
            "/jobs/{id}/pause": post("pause_job", JOB, parameters=[id]),
            "/inbox/fetch": post("fetch_inbox", many(JOB), record(**PAGE)),
        }
        document = {
            "openapi": "3.0.3",
            "info": {"title": "T"},
            "servers": [{"url": self.url}],
            "paths": paths,
        }
        (self.folder / "scheduler.json").write_text(json.dumps(document))
        return (await load_tools(str(self.folder / "scheduler.json"), name="t")).tools[0]


@pytest.fixture
def shop(tmp_path):
    with Scheduler(tmp_path) as server:
        yield server


async def ask(client, query):
    return await client.execute(await client.plan(query))


async def test_a_search_is_read_to_its_end_and_finds_an_id(world, shop):
    client = await world.start(WRITES)
    (paused,) = (await ask(client, "list paused jobs")).results
    assert [job["name"] for job in paused.data] == ["job-2", "job-4"]
    assert not any(b"runs" in request.body for request in shop.requests)
    assert outcome(await ask(client, "pause job job-5")) == [("ok", None)]
    assert shop.requests[-1].path == f"/jobs/{JOBS[4]['id']}/pause"


async def test_its_wording_gives_a_search_no_authority(world, shop):
    client = await world.start('[[policy.rules]]\neffect = "allow"\noperation = "t.pause_job"\n')
    plan = await client.plan("pause job job-5")
    assert not plan.executable or outcome(await client.execute(plan)) == [("denied", "policy_denied")]
    assert shop.requests == []


@pytest.mark.parametrize(
    ("name", "settings"), [("fetch_inbox", ""), ("read_jobs", '[routes."t.read_jobs"]\nread_only = false\n')]
)
async def test_any_other_post_is_sent_once_and_gives_no_count(world, shop, name, settings):
    client = await world.start(WRITES + settings)
    (result,) = (await run(client, (name, {"select": Select(count=True)}))).results
    assert (result.status, result.data, len(shop.requests)) == ("ok" if settings else "failed", None, 1)
    assert result.error
