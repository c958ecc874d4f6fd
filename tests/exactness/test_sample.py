"""A quick sample of what `python -m tests.exactness.judge` checks in full."""

import json

import pytest

from routebus.transports.http import styles
from tests.exactness.judge import Judge, documents, only_to
from tests.sources.documents import TEXT, argument, document, many, operation
from tests.support.http import HttpServer

KNOWN = {"gitea", "jupyter-server", "k8s-apiextensions", "openai", "optimade", "petstore", "twilio", "slack"}

pytestmark = pytest.mark.filterwarnings("ignore")


async def test_requests_on_real_documents_are_read_back_unchanged():
    with HttpServer() as server, only_to(server):
        for path in (path for path in documents() if path.stem in KNOWN):
            report = await Judge(path, server).run(samples=2, every=12)
            assert (report.wrong, report.refused, report.untried) == ({}, {}, {}), path.name
            assert report.exact and report.supplied <= {"token", "api_key"}


async def test_the_judge_notices_a_list_in_the_wrong_style(tmp_path, monkeypatch):
    sizes = argument("sizes", schema=many(TEXT) | {"minItems": 2}, required=True)
    (path := tmp_path / "api.json").write_text(
        json.dumps(document({"get /a": operation(parameters=[sizes])}))
    )
    with HttpServer() as server, only_to(server):
        assert (await Judge(path, server).run(samples=1)).exact == 1
        monkeypatch.setattr(styles, "_explodes", lambda parameter: False)
        assert list((await Judge(path, server).run(samples=1)).wrong) == ["GET /a"]
