import pytest

from tests.support.http import HttpServer


@pytest.fixture
def stub():
    """For the faults that real model servers cannot be made to produce."""
    with HttpServer() as server:
        yield server
