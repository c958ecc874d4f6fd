import pytest

from tests.chaos.run import run


@pytest.mark.timeout(600)
async def test_no_promise_breaks(tmp_path):
    kills = [f"{victim} killed" for victim in ("executor", "planner", "NATS leader", "worker")]
    report = await run(tmp_path, writes=200, schedule=["store full", *kills, "executor paused"])
    assert report["broken"] == {}
    assert report["statuses"]["ok"] > 100 and all(report["acknowledged"].values())
    assert report["with no key"]["retries that got the earlier outcome"]


async def test_without_claims_it_finds_duplicates(tmp_path):
    report = await run(tmp_path, writes=60, schedule=["executor killed"], claims=False)
    assert report["broken"]["sent twice"]
