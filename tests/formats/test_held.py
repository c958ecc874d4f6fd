"""Format 1 of the list of held-back changes. The fixture is never regenerated."""

import pytest

from routebus import InMemoryRegistry
from routebus.base.errors import StorageFormatError
from routebus.registry.held import _newest
from tests.support import needs

STORED = (needs.ROOT / "tests/fixtures/held-1/held.json").read_bytes()


async def test_format_1_opens_whole_and_a_later_one_is_refused():
    log = InMemoryRegistry().log
    await log.store.create("held.1", STORED)
    _, (change,) = await _newest(log)
    assert (change.tool, change.reason) == ("shop", "it breaks existing calls")
    assert change.report["changes"][0]["path"] == "endpoints.searchManuals"
    await log.store.create("held.2", STORED.replace(b'"format":1', b'"format":2'))
    with pytest.raises(StorageFormatError, match="upgrade Routebus"):
        await _newest(log)
