import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from routebus.catalog.responses import MAX_WARNINGS, check_output, project, warn_of_strays
from routebus_contracts.specs import FieldSpec
from tests.transports.specs import route

ITEM = {"type": "object", "properties": {"tag": {"type": "string"}, "lid": {"type": ["string", "null"]}}}


def returning(schema=None, **paths):
    fields = [FieldSpec(name=name, path=path.split()) for name, path in paths.items()]
    return route("", output_schema=schema or {}, output_fields=fields)


def test_a_warning_names_the_field_and_not_its_value():
    assert check_output(returning(ITEM), {"tag": "a", "lid": None}) == []
    (warning,) = check_output(returning(ITEM), {"tag": 31337, "lid": None})
    assert "tag" in warning and "31337" not in warning


@pytest.mark.parametrize("sound", [0, 5_000])
def test_a_fault_anywhere_in_a_long_list_is_one_warning(sound):
    target = returning({"type": "array", "items": ITEM, "minItems": 100})
    (warning,) = check_output(target, [{"tag": "a"}] * sound + [{"tag": None}] * 5_000)
    assert "*.tag" in warning


def test_the_caller_gets_one_short_line_about_what_is_returned():
    target, data = returning({"type": "array", "items": ITEM}), [{"tag": 1, "lid": 2, "id": 3}] * 3
    warned = [warn_of_strays(target, data, project(target, data, fields)) for fields in ([], ["tag"], ["id"])]
    assert warned == [[f"the response strays from its schema at {at}"] for at in ("lid, tag", "tag")] + [[]]


def test_warnings_are_bounded():
    data = {f"{n}{'k' * 1_000}": n for n in range(500)}
    warnings = check_output(returning({"additionalProperties": {"type": "string"}}), data)
    assert len(warnings) == MAX_WARNINGS + 1 and max(map(len, warnings)) < 350


PAGE = returning(id="items * id", login="items * owner login", owner="items * owner", total="total", x="x")
ROWS = returning(id="* id", name="* name", x="* x")
OWNED = {"id": 1, "owner": {"login": "a", "age": 2}}


@pytest.mark.parametrize(
    ("target", "data", "fields", "expected"),
    [
        (PAGE, {"items": [OWNED], "total": 1}, ["login"], {"items": [{"owner": {"login": "a"}}]}),
        (PAGE, {"items": [OWNED], "total": 1}, ["login", "owner"], {"items": [{"owner": OWNED["owner"]}]}),
        (PAGE, {"items": [{"id": 1, "owner": None}]}, ["login"], {"items": [{"owner": None}]}),
        (PAGE, {"items": [], "total": 0}, ["id"], {"items": []}),
        (PAGE, {"items": [OWNED], "total": 1}, ["owner.age"], {"items": [{"owner": {"age": 2}}]}),
        (ROWS, [{"x": [{"a": 1, "b.c": 2}], "y": 3}], ["x.b.c", "y"], [{"x": [{"b.c": 2}], "y": 3}]),
        (ROWS, [{"id": 1, "name": "a"}, {"name": "b"}, 7], ["id"], [{"id": 1}, {}, 7]),
    ],
)
def test_projection_keeps_the_shape(target, data, fields, expected):
    assert project(target, data, fields) == expected


@pytest.mark.parametrize(
    ("target", "data", "fields"),
    [
        (ROWS, [{"id": 1, "undeclared": 2}], []),
        (ROWS, [{"id": 1, "undeclared": 2}], ["id", "name", "x"]),
        (ROWS, {"rows": [{"id": 1}]}, ["id"]),
        (ROWS, [{"ID": 1}], ["id"]),
        (ROWS, "plain text", ["id"]),
        (PAGE, {"error": "try later"}, ["id"]),
    ],
)
def test_data_passes_whole_when_all_is_wanted_or_its_shape_is_a_surprise(target, data, fields):
    assert project(target, data, fields) == data


KEYS = st.sampled_from(["items", "id", "owner", "login", "total", "other"])
DATA = st.recursive(st.none() | st.integers(), lambda s: st.lists(s, max_size=3) | st.dictionaries(KEYS, s))


@given(DATA, st.lists(st.sampled_from(["id", "login", "owner", "total"])))
def test_projection_never_empties_or_alters_its_input(data, fields):
    before = copy.deepcopy(data)
    kept = project(PAGE, data, fields)
    assert data == before and bool(kept) == bool(data) and project(PAGE, kept, fields) == kept
