import pytest

from tests.support.http_stub import HttpStub


@pytest.fixture
def stub():
    with HttpStub() as server:
        yield server
