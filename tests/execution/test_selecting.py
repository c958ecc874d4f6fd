import pytest
from hypothesis import given
from hypothesis import strategies as st

from routebus.catalog.records import list_in
from routebus.execution.selecting import Records, UnknownFieldError
from routebus.text.selections import read_test
from routebus_contracts.selections import Where
from tests.transports.specs import route

ANY = route("")
RECORDS = [
    {"id": 1, "title": "Broken links on GitHub", "v": "1.10", "at": "2030-01-02T23:30:00-02:00", "n": 10}
    | {"owners": [{"login": "Ann"}, {"login": "bo"}], "labels": {"app.example/tier": "web"}, "draft": True},
    {"id": 2, "title": "Link is fine", "v": "1.1", "at": "2030-01-03T00:00:00Z", "n": "9"}
    | {"owners": None, "labels": {"severity": "critical"}},
    {"id": 3, "title": None, "v": "v1.9", "at": None, "n": None, "owners": [], "labels": {}, "draft": False},
]


def passing(test, records=RECORDS, target=ANY):
    return [record["id"] for record in Records(target, (), records).passing([read_test(test)])]


@pytest.mark.parametrize(
    ("test", "ids"),
    [
        ("owners.login=ann", [1]),
        ("owners=bo", [1]),
        ("owners.login!=ann", [2, 3]),
        ("owners=", [2, 3]),
        ("owners.login != ", [1]),
        ("title~link broken", [1]),
        ("title~github", [1]),
        ("title!~link", [3]),
        ("title='Link is fine'", [2]),
        ("v=1.1", [2]),
        ("n=9.0", []),
        ("n=10.0", [1]),
        ("n>9", [1]),
        ("n<=9", [2]),
        ("at>2030-01-03T01:00:00Z", [1]),
        ("at<=2030-01-03", [1, 2]),
        ("at=2030-01-03", [2]),
        ("labels.severity=critical", [2]),
        ("labels=severity=critical", [2]),
        ("labels.app.example/tier=web", [1]),
        ("draft=true", [1]),
        ("draft=false", [2, 3]),
    ],
)
def test_what_passes(test, ids):
    assert passing(test) == ids


@pytest.mark.parametrize(
    ("order", "ids"),
    [
        (["n"], [2, 1, 3]),
        (["-n"], [1, 2, 3]),
        (["at"], [2, 1, 3]),
        (["-at"], [1, 2, 3]),
        (["-owners"], [1, 3, 2]),
    ],
)
def test_orders_put_nulls_last(order, ids):
    assert [record["id"] for record in Records(ANY, (), RECORDS).ordered(RECORDS, order)] == ids


@pytest.mark.parametrize("versions", [["v1.2", "v1.9", "v1.10"], ["1.2.0", "1.9.0", "1.10.0"]])
def test_numbers_within_text_are_ordered_as_numbers(versions):
    assert Records(ANY, (), versions).ordered(versions[::-1], [""]) == versions


@pytest.mark.parametrize("test", ["titel=", "owners.logn!=ann", "labels.team=db"])
def test_a_field_that_nothing_has_is_an_error(test):
    with pytest.raises(UnknownFieldError):
        passing(test)


def test_a_field_that_the_schema_allows_may_be_absent_everywhere():
    labels = {"type": "object", "additionalProperties": {"type": "string"}}
    record = {"type": "object", "properties": {"labels": labels, "due": {"type": "string"}}}
    target = route("", output_schema={"type": "array", "items": record})
    assert (passing("labels.team=db", target=target), passing("due=", target=target)) == ([], [1, 2, 3])


@pytest.mark.parametrize(
    ("data", "path"),
    [
        ({"data": {"items": [], "total": 0}}, ("data", "items")),
        ({"dags": [], "total_entries": 0}, ("dags",)),
        ({"query": "a", "took": 2, "books": [{}]}, ("books",)),
        ({"id": 1, "labels": [{}]}, None),
        ({"name": "site", "topics": ["a"]}, None),
        ({"data": {"id": "g", "members": ["a"]}, "permissions": {"write": ["a"]}}, None),
    ],
)
def test_an_envelope_is_told_from_a_record(data, path):
    assert list_in(ANY, data) == path


SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
SCALARS |= st.datetimes().map(str) | st.dates().map(str)
VALUES = st.recursive(
    SCALARS, lambda s: st.lists(s, max_size=2) | st.dictionaries(st.just("name"), s), max_leaves=3
)


@given(st.lists(VALUES, min_size=1, max_size=5), VALUES)
def test_opposites_split_any_list_and_an_order_loses_nothing(values, wanted):
    records = Records(ANY, (), [{"id": n, "a": value} for n, value in enumerate(values)])
    for ops in (("is", "is_not"), ("contains", "lacks"), ("empty", "not_empty")):
        halves = [records.passing([Where(field="a", op=op, value=wanted)]) for op in ops]
        assert sorted(record["id"] for half in halves for record in half) == list(range(len(values)))
    below, rest = (records.passing([Where(field="a", op=op, value=wanted)]) for op in ("below", "at_most"))
    assert all(record in rest for record in below)
    assert sorted(record["id"] for record in records.ordered(records.items, ["-a"])) == list(
        range(len(values))
    )
