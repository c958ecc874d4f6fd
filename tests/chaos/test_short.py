import pytest

from tests.chaos.run import run


@pytest.mark.timeout(600)
async def test_no_promise_breaks(tmp_path):
    report = await run(tmp_path, writes=200, kills=6)
    assert report["broken"] == {}
    assert set(report["killed"]) == {"executor", "planner", "decision-worker", "NATS leader"}
    assert report["statuses"]["ok"] > 100 and all(report["acknowledged"].values())


async def test_without_claims_it_finds_duplicates(tmp_path):
    assert (await run(tmp_path, writes=40, kills=1, claims=False))["broken"]["sent twice"]
