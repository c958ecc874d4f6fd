"""A schema cannot hold up a service. Each runaway here would take hours without its bound."""

import pytest

from routebus.catalog.schemas import Checker, runaway
from tests.sources.documents import TEXT, document, operation, record, route


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^[a-z]+$", "abc", "abc\n"),
        (r"^(?!-)[a-z$-]+$", "a$-b", "ab\n"),
        (r"^(?=.*\d).{4,}$", "abc1", "abc\u0661"),
        (r"^(?<!x)\p{L}+$", "São", "S4o"),
        (r"^(.)\1$", "aa", "ab"),
    ],
)
def test_patterns_mean_what_json_schema_says(pattern, good, bad):
    checker = Checker(record(a={"pattern": pattern}, b={"pattern": "^b$"}), {})
    assert checker.accepts({"a": good, "b": "b"}) and checker.accepts({"a": 1})
    assert [path for path, _ in checker.problems({"a": bad, "b": "c"})] == [("a",), ("b",)]
    assert not any(bad in message for _, message in checker.problems({"a": bad}))


@pytest.mark.parametrize(
    ("pattern", "text", "copies", "says"),
    [
        (r"^(a+)+$", "a" * 1_000_000 + "!", 1, "does not match"),
        (r"^(?=a)(a|aa)+\1$", "a" * 60 + "!", 10_000, "takes over"),
        (r"(?=.*b)a", "a" * 5_000_000, 1, "takes over"),
    ],
    ids=["exponential", "many values", "quadratic"],
)
def test_a_runaway_is_a_mismatch_and_the_next_value_is_checked_afresh(pattern, text, copies, says):
    checker = Checker({"items": {"pattern": pattern}}, {})
    assert says in next(checker.problems([text] * copies))[1]
    assert checker.accepts(["aab" if "b" in pattern else "aa"])


@pytest.mark.parametrize(
    "schema",
    [
        *({"pattern": p} for p in ("(", "(?=a)(", "(a{1000}){1000}", "(?=a)a{100000000}", "a" * 5_001)),
        {"patternProperties": {"(?=.*b)a": False}, "additionalProperties": False},
    ],
)
async def test_a_pattern_that_cannot_be_checked_is_dropped_with_a_warning(load, schema):
    imported = await load(document({"post /a": operation(takes=record(a=TEXT | schema, b=TEXT | schema))}))
    (warning,) = imported.warnings
    assert "is not checked" in warning and len(warning) < 200
    assert route(imported.tools[0]).accepts("a", "b") and not route(imported.tools[0]).accepts("a", 1)


@pytest.mark.parametrize(
    ("keyword", "width", "length", "says"),
    [
        ("allOf", 2, 40, "20,000 schemas to one value"),
        ("oneOf", 500, 4, "20,000"),
        ("allOf", 1, 10_000, "10,000"),
    ],
)
def test_references_that_multiply_are_refused_before_a_value_is_checked(keyword, width, length, says):
    shared = {f"S{n}": {keyword: [{"$ref": f"#/$defs/S{n + 1}"}] * width} for n in range(length)}
    ((_, message),) = Checker({"$ref": "#/$defs/S0"}, shared | {f"S{length}": TEXT}).problems(1)
    assert says in message


def test_variants_that_inherit_from_their_own_union_are_no_runaway():
    kinds = {f"K{n}": {"allOf": [{"$ref": "#/$defs/Any"}, {"const": n}]} for n in range(300)}
    union = {"anyOf": [{"$ref": f"#/$defs/{name}"} for name in kinds]}
    assert runaway(kinds | {"Any": union}) == runaway({"Any": union} | kinds) == ""
