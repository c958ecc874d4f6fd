"""Files as people save them, and files past the limits."""

import json
import tracemalloc

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from routebus import load_tools
from routebus.base.errors import SchemaSourceError, TooLargeError
from routebus.sources import limits
from routebus.sources.yaml_values import parse_yaml
from tests.sources.documents import NUMBER, TEXT, document, operation, record, ref, route

SOURCE = document({"get /a": operation("a", gives=record(id=NUMBER), description="Café\nby the quay")})
TEXTS = {"api.json": json.dumps(SOURCE, indent=1, ensure_ascii=False), "api.yaml": yaml.safe_dump(SOURCE)}
SAVED = {
    "BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: f"\n\n{text}\n \n\n",
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("file", TEXTS)
async def test_a_file_means_the_same_however_it_is_saved(tool, file, how):
    expected = await tool(SOURCE)
    assert await tool(SAVED[how](TEXTS[file]), file) == expected
    assert await tool(SAVED[how](TEXTS[file]), "api.txt") == expected


@pytest.mark.parametrize(
    ("content", "file", "says"),
    [
        ("", "api.json", "it is empty"),
        ('{\n"openapi": "3.0.3",\n}', "api.json", "not valid JSON: line 3"),
        ("a: 1\n\tb: 2", "api.yaml", "not valid YAML: line 2.*a tab"),
        ("a:\xa01\nb: 2", "api.yaml", "line 2.*a no-break space"),
        ("// note\n{}", "api.json", "not valid JSON: line 1"),
        ("a: 1\n---\nb: 2", "api.yaml", "2 YAML documents"),
        ("a: &a [*a]", "api.yaml", r"write a cycle with \$ref"),
        ("a: 1\nb: caf\xe9".encode("latin-1"), "api.yaml", "line 2 is not UTF-8"),
        ("{}".encode("utf-16"), "api.json", "save the file as UTF-8"),
        ("<!doctype html>", "api.json", "HTML"),
        ('{"name": "package"}', "api.json", "not a Swagger or OpenAPI document"),
        ('{"tools": 1, "endpoints": 2}', "api.json", "not a Swagger or OpenAPI document"),
        ("words", "api.txt", "not a Swagger or OpenAPI document"),
    ],
)
async def test_a_bad_file_is_named_with_its_fault(load, content, file, says):
    with pytest.raises(SchemaSourceError, match=f"{file}: .*{says}"):
        await load(content, file)


@pytest.mark.parametrize("name", ["absent.json", ""])
async def test_what_is_no_file_is_named(tmp_path, name):
    with pytest.raises(SchemaSourceError, match="cannot read it"):
        await load_tools(str(tmp_path / name))


@pytest.mark.parametrize(
    ("source", "value"),
    [
        (
            "[NO, on, y, 2030-01-02, 12:30, 1_000, =, .inf]",
            ["NO", "on", "y", "2030-01-02", "12:30", "1_000", "=", ".inf"],
        ),
        (
            "[010, 0o10, 0x10, 1e3, -.5, True, ~, '1', !!str 1]",
            [10, 8, 16, 1000.0, -0.5, True, None, "1", "1"],
        ),
        ("{200: a, null: b, 1.10: c}", {"200": "a", "null": "b", "1.10": "c"}),
        ("{a: &a {x: 1, y: 2}, b: {<<: *a, y: 3}}", {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}}),
        ("!!python/object/apply:os.getcwd []", []),
    ],
)
def test_yaml_is_read_as_version_1_2(source, value):
    assert parse_yaml(source, []) == value


def test_a_repeated_yaml_key_is_reported():
    warnings = []
    assert parse_yaml("a: 1\nb: 2\na: 3", warnings) == {"a": 3, "b": 2}
    assert warnings == ["line 3 repeats the key 'a'; the last one counts"]


SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)


@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8))
def test_any_json_value_survives_yaml(value):
    assert parse_yaml(yaml.safe_dump([value], default_style='"'), []) == [value]


def bomb(first, width=9, levels=12):
    lines = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * width)}]" for n in range(1, levels)]
    return "\n".join([f"l0: &l0 {first}", *lines])


@pytest.mark.parametrize(
    ("make", "file", "says"),
    [
        (lambda: bomb("lol"), "api.yaml", "aliases expand"),
        (lambda: bomb("[]"), "api.yaml", "aliases expand"),
        (lambda: bomb("x" * 100_000, levels=5), "api.yaml", "aliases expand"),
        (lambda: bomb("x", width=1, levels=150), "api.yaml", "100 levels deep"),
        (lambda: "[" * 200_000, "api.yaml", "100 levels deep"),
        (lambda: "[" * 200_000, "api.json", "100 levels deep"),
        (lambda: "[" * 101 + "1" + "]" * 101, "api.json", "100 levels deep"),
        (lambda: "[" + "0," * limits.MAX_VALUES + "0]", "api.json", "5,000,000 values"),
    ],
)
async def test_past_a_limit_is_refused_in_bounded_memory(save, make, file, says):
    path = save(make(), file)
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError, match=says):
            await load_tools(path)
        assert tracemalloc.get_traced_memory()[1] < limits.MAX_BYTES + 2**20
    finally:
        tracemalloc.stop()


async def test_an_oversized_file_is_refused(tmp_path):
    with (tmp_path / "api.json").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(TooLargeError, match="larger than 64 MiB"):
        await load_tools(file.name)


async def test_a_small_file_cannot_make_a_huge_spec(load):
    shared = {"name": "a", "in": "query", "description": "x" * 2**20}
    operations = {f"get /{n}": operation(parameters=[{"$ref": "#/x-shared"}]) for n in range(5_000)}
    with pytest.raises(TooLargeError, match="64 MiB"):
        await load(document(operations) | {"x-shared": shared})


async def test_nesting_just_within_the_limit_imports_and_validates(tool, client_for):
    schema, value = TEXT | {"readOnly": True}, "x"
    for _ in range(limits.MAX_DEPTH - 12):
        schema, value = {"items": schema}, [value]
    found = await tool(document({"post /a": operation(takes=record(deep=schema), gives=schema)}))
    assert route(found).accepts("deep", value)
    assert (await (await client_for([found])).tools()).total == 1


@pytest.mark.parametrize(
    "link", [lambda r: record(a=r, b=r), lambda r: {"allOf": [r, r]}, lambda r: {"oneOf": [r, r]}]
)
async def test_references_that_double_at_each_step_are_not_expanded(tool, link):
    schemas = {f"S{n}": link(ref(f"S{n + 1}")) for n in range(1_500)} | {"S1500": record(id=NUMBER)}
    source = document({"post /a": operation(takes=ref("S0"), gives=ref("S0"))}, schemas)
    assert len((await tool(source)).model_dump_json()) < 2 * len(json.dumps(source))
