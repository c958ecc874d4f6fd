import asyncio
import json
import subprocess
import uuid

import pytest

from routebus_services.gateway.app import OPERATIONS
from tests.gateway.shop import BIKE, TOKENS
from tests.support import needs
from tests.support.bus import eventually

pytestmark = pytest.mark.asyncio(loop_scope="session")
GET_BIKE = {"route": "shop.getBike", "arguments": {"bike_id": 7}}


async def park(site, caller="agent"):
    execution = await site.post(caller, "/v1/call", route="shop.createOrder", arguments={"quantity": 2})
    assert execution["results"][0]["status"] == "pending_approval"
    return execution["results"][0]["approval_id"]


async def test_plan_sends_nothing_and_run_is_audited_under_the_tokens_caller(site):
    plan = await site.post("agent", "/v1/plan", query="get bike 7")
    assert (plan["calls"][0]["endpoint"], plan["calls"][0]["arguments"]) == ("getBike", {"bike_id": 7})
    assert site.shop.requests == []

    run = await site.post("agent", "/v1/run", query="get bike 7")
    assert run["execution"]["results"][0]["data"] == BIKE
    story = await site.get("operator", f"/v1/audit/{run['plan']['id']}")
    told = [(step["kind"], step["event"]["caller"]) for step in story["steps"]]
    assert told == [("planned", "agent"), ("checked", "agent"), ("finished", "agent")]


async def test_a_run_without_a_route_has_no_execution(site):
    run = await site.post("agent", "/v1/run", query="compose a sonnet")
    assert run["plan"]["no_route"] and run["execution"] is None


async def test_a_call_selects_fields_and_its_key_sends_it_once(site):
    call = GET_BIKE | {"fields": ["model"], "idempotency_key": uuid.uuid4().hex}
    first, second = [await site.post("agent", "/v1/call", **call) for _ in range(2)]
    assert first == second and first["results"][0]["data"] == {"model": "Tourer"}
    assert len(site.shop.requests) == 1
    reused = await site.send("agent", "POST", "/v1/call", json=call | {"arguments": {"bike_id": 8}})
    assert reused.status_code == 409


async def test_policy_applies_to_each_caller(site):
    denied = await site.post("operator", "/v1/call", route="shop.deleteBike", arguments={"bike_id": 7})
    assert denied["results"][0]["status"] == "denied" and site.shop.requests == []
    assert (await site.post("agent", "/v1/explain", route="shop.deleteBike"))["effect"] == "deny"
    for caller, total in (("agent", 0), ("other", 1)):
        assert (await site.get(caller, "/v1/tools", only=["*Payroll", "absent.*"]))["total"] == total


async def test_an_approved_call_runs_once_and_only_its_caller_reads_the_result(site):
    approval = await park(site)
    assert approval in [a["id"] for a in (await site.get("reviewer", "/v1/approvals"))["approvals"]]
    waiting = asyncio.create_task(site.get("agent", f"/v1/results/{approval}", wait=30))
    decided = await site.post("reviewer", f"/v1/approvals/{approval}/approve", note="fine")
    assert (decided["results"][0]["status"], decided["results"][0]["data"]) == ("ok", None)
    assert (await waiting)["results"][0]["data"] == {"order": 1}
    assert (await site.send("other", "GET", f"/v1/results/{approval}")).status_code == 404
    assert (
        await site.send("operator", "POST", f"/v1/approvals/{approval}/approve", json={})
    ).status_code == 409
    assert len(site.shop.requests) == 1


async def test_an_approver_may_reject_but_not_approve_its_own_call(site):
    approval = await park(site, "reviewer")
    assert (
        await site.send("reviewer", "POST", f"/v1/approvals/{approval}/approve", json={})
    ).status_code == 403
    rejected = await site.post("reviewer", f"/v1/approvals/{approval}/reject")
    assert rejected["results"][0]["status"] == "denied" and site.shop.requests == []


async def test_every_operation_needs_a_token_and_the_others_their_role(site):
    anyone = {"me", "plan", "run", "call", "execute", "feedback", "explain", "result", "tools"}
    approvers = anyone | {"approvals", "approval", "approve", "reject", "unknown", "settle"}
    everything = {operation.handler.__name__ for operation in OPERATIONS}
    admitted = {"agent": set(), "reviewer": set(), "operator": set()}
    for operation in OPERATIONS:
        path = operation.path.format(id="absent", version=1)
        assert (await site.http.request(operation.method, site.url + path)).status_code == 401
        for caller, names in admitted.items():
            if (await site.send(caller, operation.method, path)).status_code != 403:
                names.add(operation.handler.__name__)
    assert admitted == {"agent": anyone, "reviewer": approvers, "operator": everything}


async def test_following_the_audit_log_misses_and_repeats_nothing(site):
    position = start = (await site.get("operator", "/v1/audit", limit=1))["position"]
    executions = await asyncio.gather(*(site.post("other", "/v1/call", **GET_BIKE) for _ in range(6)))

    async def all_stored():
        steps = (await site.get("operator", "/v1/audit", after=start, caller="other"))["steps"]
        return len(steps) == 12 and steps

    whole, paged = await eventually(all_stored), []
    while (page := await site.get("operator", "/v1/audit", after=position, limit=1, caller="other"))["steps"]:
        position, paged = page["position"], paged + page["steps"]
    assert paged == whole
    assert {step["event"]["id"] for step in paged} == {execution["id"] for execution in executions}
    stats = await site.get("operator", "/v1/stats", caller="other", since=whole[0]["at"])
    assert stats["by_route"] == {"shop.getBike": {"ok": 6}}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "truncated"),
        (b"[]", "Expected `object`"),
        (b'{"query": "  "}', "query"),
        (b'{"query": "x", "caller": "operator"}', "unknown field `caller`"),
        (b'{"query": "x", "deadline": 1}', "unknown field `deadline`"),
        (b'{"query": "x", "top_k": 0}', "top_k"),
        (b'{"query": "\xff"}', "UTF-8"),
        (b'{"query": "x", "arguments": {"a": ' + b"[" * 100 + b"]" * 100 + b"}}", "nested"),
        (b'{"query": "x", "arguments": {"a": ' + b"[" * 100_000 + b"]" * 100_000 + b"}}", "nested"),
    ],
    ids=range(9),
)
async def test_a_bad_body_is_told_its_fault(site, body, cause):
    response = await site.send(
        "agent", "POST", "/v1/plan", content=body, headers={"Content-Type": "application/json"}
    )
    assert response.status_code == 400 and cause in response.json()["error"]["message"]


async def test_a_body_saved_by_a_windows_editor_is_the_same_request(site):
    body = json.dumps(GET_BIKE, indent=1).replace("\n", "\r\n").encode("utf-8-sig") + b"\r\n"
    headers = {"Content-Type": "Application/JSON; charset=utf-8"}
    response = await site.send("agent", "POST", "/v1/call", content=body, headers=headers)
    assert response.json()["results"][0]["data"] == BIKE


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/v1/audit?calller=agent", 400),
        ("/v1/audit?limit=1&limit=2", 400),
        ("/v1/audit?since=yesterday", 400),
        ("/v1/audit?until=0", 400),
        ("/v1/audit?after=null", 400),
        ("/v1/audit?since=0001-01-01T00:00:00Z&limit=1", 200),
        ("/v1/stats?since=9999-12-31T00:00:00Z", 200),
        ("/v1/results/abc%0A", 400),
        ("/v1/versions/99999", 404),
        ("/v1/absent", 404),
        ("/v1/plan", 405),
    ],
)
async def test_addresses_get_a_json_answer(site, path, status):
    response = await site.send("operator", "GET", path)
    assert (response.status_code, "error" in response.json()) == (status, status != 200)


@pytest.mark.timeout(600)
async def test_schemathesis_passes(site, tmp_path):
    if not (program := needs.ROOT / ".tools/schemathesis/bin/schemathesis").exists():
        needs.missing("schemathesis is not installed; run infra/test-programs.sh schemathesis")
    command = [program, "run", f"{site.url}/openapi.json", "--checks", "all"]
    command += ["-H", f"Authorization: Bearer {TOKENS['operator']}", "--seed", "1", "--max-examples", "10"]
    command += ["--phases", "coverage,fuzzing", "--generation-database", "none"]
    run = await asyncio.to_thread(
        subprocess.run, command, cwd=tmp_path, capture_output=True, text=True, timeout=570
    )
    assert run.returncode == 0, run.stdout[-12_000:] + run.stderr
    assert f"Tested: {len(OPERATIONS)}" in run.stdout
