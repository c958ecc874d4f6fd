"""A short set of requests, judged by their end result on a real Gitea."""

import json

import pytest

from tests.support import needs
from tests.tasks.run import judge

# One or two of each kind. They run in the suite's order, reads first.
QUERIES = {
    "how many closed issues in acme/site",
    "list all open issues in acme/site",
    "issues assigned to me in acme/api",
    "list private repos in acme",
    "show the oldest open issue in acme/site",
    "star count of acme/site",
    "close issue 3 in acme/site",
    "remove the urgent label from issue 5 in acme/site",
    "assign it to bob",
    "move issue 14 in acme/site to milestone v2.0",
    'close issue 17 in acme/site with comment "duplicate of #9"',
    "delete the stale branch in acme/site",
    "close pr 105 in acme/site without merging",
    "close issue 22 in acme/site if it has no assignee",
    'create a repo named "ledger" in acme',
}


@pytest.mark.timeout(600)  # seeding alone takes minutes on a busy machine
def test_each_request_ends_rightly(tmp_path):
    needs.program("gitea")
    data = needs.data("tasks")
    lines = (data / "gitea.jsonl").read_text().splitlines()
    chosen = tmp_path / "tasks.jsonl"
    chosen.write_text("\n".join(line for line in lines if line and json.loads(line)["query"] in QUERIES))

    verdicts, totals = judge(data, data / "gitea.py", chosen)

    assert totals["tasks"] == len(QUERIES)
    assert totals["right"] == len(QUERIES), "\n".join(verdicts)
