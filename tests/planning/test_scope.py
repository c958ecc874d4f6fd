import random
from fnmatch import fnmatchcase

import pytest

from routebus import EndpointSpec, InMemoryRegistry, ToolSpec
from routebus.base.errors import TooLargeError
from routebus.planning.scope import Scope


@pytest.fixture
async def snapshot():
    endpoints = [EndpointSpec(name=f"get{number}") for number in range(50)]
    (registry := InMemoryRegistry()).update_many(
        [ToolSpec(name=f"t{n}", endpoints=endpoints) for n in range(20)]
    )
    return await registry.log.snapshot()


def test_patterns_match_as_the_shell_has_it(snapshot):
    chance, pieces = random.Random(1), ["*", "*", "?", "t1", ".", "get", "2", "[12]", "[!3]", "["]
    found = 0
    for _ in range(200):
        patterns = ["".join(chance.choices(pieces, k=chance.randint(1, 5))) for _ in range(3)]
        wanted = {r.id for r in snapshot.routes() if any(fnmatchcase(r.id, p) for p in patterns)}
        assert {route.id for route in Scope(snapshot, patterns, None).routes()} == wanted, patterns
        found += 0 < len(wanted) < 1_000
    assert found > 20


def test_many_patterns_are_refused_only_if_nothing_narrows_them(snapshot):
    assert len(list(Scope(snapshot, [f"*.get{n}" for n in range(500)], None).routes())) == 1_000
    with pytest.raises(TooLargeError, match="broad patterns"):
        Scope(snapshot, [f"*[{n}]*[xyz]" for n in range(500)], None)
