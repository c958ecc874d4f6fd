"""What no schema marks as secret, and what a tool says, stay out of the log too."""

import stat

import pytest

from routebus import LocalClient, SQLiteRegistry, tool_from_functions
from routebus.config.load import Config
from routebus.journal.open import open_sqlite_reader
from routebus.journal.secret_words import is_secret
from routebus.review.verify import Expectations, verify_store
from routebus_contracts.events import Checked
from tests.journal.events import exported

SECRET = "Xk29zebraQuartz"


def create_user(name: str, password: str = "", options: dict | None = None) -> str:
    """Create a user."""
    return name


def connect_database() -> str:
    """Connect to the database."""
    raise ValueError(f"cannot reach postgres://app:{SECRET}@db/app")


def list_balances() -> dict[str, int]:
    """List the balances."""
    return {SECRET: "none"}


@pytest.fixture
async def place(tmp_path):
    functions = [create_user, connect_database, list_balances]
    with SQLiteRegistry(path := tmp_path / "r.db") as registry:
        registry.register(tool_from_functions("t", functions))
        config = Config(policy={"allow_mutations": True})
        async with LocalClient(registry, config, functions={"t": functions}) as client:
            yield client, (reader := open_sqlite_reader(path))
            await reader.store.aclose()


async def logged(reader):
    return b"".join(await exported(reader)).decode()


@pytest.mark.parametrize(
    ("query", "arguments"),
    [
        (f"create a user named bob with password {SECRET}", {}),
        (f"create a user named bob, db_password={SECRET}", {}),
        (f"compose a sonnet with the token {SECRET}", {}),
        ("create a user named bob", {"options": {"mail": [{"apiKey": SECRET}]}}),
        ("compose a sonnet", {"api_key": SECRET}),
    ],
)
async def test_a_plainly_secret_name_is_enough(place, query, arguments):
    client, reader = place
    await client.run(query, arguments=arguments)
    assert "zebra" not in (text := await logged(reader)).lower() and "[redacted]" in text


def test_which_names_are_secret():
    secret = ["password", "new_password2", "X-API-Key", "clientSecret", "refresh_token", "APIKEY", "token"]
    plain = [
        "page_token",
        "nextPageToken",
        "NextToken",
        "max_tokens",
        "secret_name",
        "token_id",
        "key",
        "bypass",
    ]
    assert [name for name in secret + plain if is_secret(name, "x")] == secret
    assert not is_secret("must_change_password", True)


async def test_the_caller_gets_a_tools_words_and_the_log_does_not(place):
    client, reader = place
    (raised,), (strayed,) = [
        (await client.call(f"t.{n}")).results for n in ("connect_database", "list_balances")
    ]
    assert SECRET in raised.error.message and SECRET in strayed.warnings[0]
    text = await logged(reader)
    assert SECRET not in text and "raised ValueError" in text and "strays from its schema" in text


async def test_a_long_argument_is_logged_as_its_digest(place):
    client, reader = place
    _, execution = await client.run("create a user", arguments={"name": "b" * 900_000})
    assert len(execution.results[0].data) == 900_000
    assert len(text := await logged(reader)) < 20_000 and "900,002 bytes, digest" in text


async def test_verify_names_a_call_with_no_outcome(place):
    client, reader = place
    await client.call("t.list_balances")
    assert (await verify_store(reader.store, Expectations()))[0].unfinished == 0
    begun = {"route": "t.create_user", "schema_fingerprint": "", "registry_version": 1, "effect": "allow"}
    await client.carrier.recorder.record(Checked(id="exec-1", caller="al", **begun))
    assert [call.id for call in (await verify_store(reader.store, Expectations()))[0].unfinished_calls] == [
        "exec-1-0"
    ]


async def test_the_database_is_closed_to_other_accounts(place, tmp_path):
    (old := tmp_path / "old.db").touch(0o644)
    with SQLiteRegistry(old):
        assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.glob("*.db*")} == {0o600}
