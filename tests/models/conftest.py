import pytest

from tests.support import laya as tiny
from tests.support import needs
from tests.support.http import HttpServer


@pytest.fixture
def stub():
    """For the faults that real model servers cannot be made to produce."""
    with HttpServer() as server:
        yield server


@pytest.fixture(autouse=True)
def _workers_stop_quickly(monkeypatch):
    monkeypatch.setattr("routebus_services.decision_worker.worker.POLL", 0.1)


@pytest.fixture(scope="session")
def checkpoint():
    return tiny.checkpoint()


@pytest.fixture(scope="session")
def laya_serve(checkpoint, tmp_path_factory):
    needs.module("typesafe_sdk")
    with tiny.serving(checkpoint, tmp_path_factory.mktemp("laya") / "serve.log") as url:
        yield url
