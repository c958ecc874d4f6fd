"""Published documents, whole."""

import asyncio
import functools

import pytest

from routebus import InMemoryRegistry, ToolSpec, load_tools
from routebus.catalog.routes import Route
from routebus.catalog.schemas import references, schemas_of
from tests.sources.documents import names
from tests.support import needs

OPERATIONS = {
    "gitea.json": 467,
    "jupyter-server.yaml": 32,
    "k8s-apiextensions.json": 13,
    "mcp-filesystem.tools.json": 14,
    "mcp-git.tools.json": 12,
    "mcp-time.tools.json": 2,
    "open-meteo-forecast.yaml": 1,
    "openai.yaml": 288,
    "optimade.json": 10,
    "petstore.yaml": 19,
    "tmdb.json": 54,
    "twilio.json": 197,
}
SUITES = {
    "bfcl-expert": 311,
    "bfcl-live": 259,
    "multilingual": 16,
    "restbench": 54,
    "seal": 2038,
    "toole": 100,
}


@functools.cache
def imported(*parts):
    return asyncio.run(load_tools(str(needs.data(*parts))))


def catalog(file):
    (tool,) = imported("catalogs", file).tools
    return tool


def test_every_document_is_listed():
    assert {path.name for path in needs.data("catalogs").iterdir()} == {*OPERATIONS, "README.md"}


@pytest.mark.parametrize(("file", "count"), OPERATIONS.items())
def test_every_operation_imports_with_schemas_that_compile(file, count):
    tool = catalog(file)
    assert (len(tool.endpoints), imported("catalogs", file).skipped) == (count, [])
    assert set(references([tool.schemas, *map(schemas_of, tool.endpoints)])) == tool.schemas.keys()
    routes = [Route(tool, endpoint) for endpoint in tool.endpoints]
    assert [r.id for r in routes if not (r.input_checker.usable and r.output_checker.usable)] == []


@pytest.mark.parametrize("file", OPERATIONS)
def test_it_is_stored_unchanged_in_at_most_twice_its_size(file):
    tool, registry = catalog(file), InMemoryRegistry()
    registry.register(tool)
    assert registry.get(tool.key) == tool
    stored = tool.model_dump_json(exclude_defaults=True).encode()
    assert len(stored) <= 2 * needs.data("catalogs", file).stat().st_size
    assert ToolSpec.model_validate_json(stored).fingerprint == tool.fingerprint


@pytest.mark.parametrize(("suite", "count"), SUITES.items())
def test_every_routing_catalog_imports(suite, count):
    found = imported("routing", suite, "catalog.json")
    assert (sum(len(tool.endpoints) for tool in found.tools), found.skipped) == (count, [])


@pytest.mark.parametrize(
    ("file", "kind", "count"),
    [
        ("twilio.json", "application/x-www-form-urlencoded", 62),
        ("petstore.yaml", "application/octet-stream", 1),
    ],
)
def test_bodies_keep_their_media_type(file, kind, count):
    assert [e.execution_metadata.get("content_type") for e in catalog(file).endpoints].count(kind) == count


@pytest.mark.parametrize(("file", "count"), [("time", 2), ("git", 0), ("filesystem", 14)])
def test_mcp_output_schemas_are_kept(file, count):
    assert sum(bool(e.output_schema) for e in catalog(f"mcp-{file}.tools.json").endpoints) == count


@pytest.mark.parametrize(
    ("file", "path", "field", "at"),
    [
        ("gitea.json", "/repos/search", "stars_count", "data.*.stars_count"),
        ("gitea.json", "/user/repos", "full_name", "*.full_name"),
        ("optimade.json", "/structures", "nelements", "data.*.attributes.nelements"),
        ("tmdb.json", "/search/movie", "title", "results.*.title"),
        ("twilio.json", "/2010-04-01/Accounts/{AccountSid}/Calls.json", "duration", "calls.*.duration"),
        ("openai.yaml", "/models", "owned_by", "data.*.owned_by"),
    ],
)
def test_fields_are_found_inside_envelopes(file, path, field, at):
    (endpoint,) = (e for e in catalog(file).endpoints if (e.method, e.path) == ("GET", path))
    assert {f.name: ".".join(f.path) for f in endpoint.output_fields}[field] == at


def test_a_wide_response_keeps_every_field():
    assert len(catalog("open-meteo-forecast.yaml").endpoints[0].output_fields) == 860


def test_a_key_in_the_query_is_a_credential_and_no_argument():
    for endpoint in catalog("tmdb.json").endpoints:
        (scheme,) = endpoint.auth_requirements[0].schemes
        assert (scheme.location, scheme.parameter) == ("query", "api_key")
        assert "api_key" not in names(endpoint.parameters)
