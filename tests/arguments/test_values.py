"""What is read, one kind of value at a time. The clock stands at Wednesday 2026-03-11 09:30 UTC."""

from datetime import timedelta, timezone

import pytest

from tests.arguments.suites import NOW
from tests.arguments.support import FLAG, INTEGER, NUMBER, TEXT, read, route

DATE, INSTANT = TEXT | {"format": "date"}, TEXT | {"format": "date-time"}


def described(schema, description):
    return schema | {"description": description}


@pytest.mark.parametrize(
    ("query", "name", "schema", "value"),
    [
        ("a budget of $1,200", "budget", NUMBER, 1200),
        ("a budget of 8.5 million", "budget", NUMBER, 8_500_000),
        ("a budget of $5k", "budget", INTEGER, 5000),
        ("count two hundred and five", "count", INTEGER, 205),
        ("offset -4", "offset", INTEGER, -4),
        ("time out after 2 minutes", "timeout_seconds", INTEGER, 120),
        ("a distance of 3 km", "distance", described(NUMBER, "The distance in meters"), 3000),
        ("heat it to 300K", "temperature", described(NUMBER, "Temperature in kelvin"), 300),
        ("a rate of 5%", "rate", described(NUMBER, "The rate as a decimal"), 0.05),
        ("a rate of 5%", "rate", described(NUMBER, "The rate in percent"), 5),
        ("on 4 April 2031", "day", DATE, "2031-04-04"),
        ("on 2031 April 4th", "day", DATE, "2031-04-04"),
        ("on 22/03/2031", "day", DATE, "2031-03-22"),
        ("for tomorrow", "day", DATE, "2026-03-12"),
        ("on Friday", "day", DATE, "2026-03-13"),
        ("3 days ago", "day", DATE, "2026-03-08"),
        ("start in 2 hours", "start", INSTANT, "2026-03-11T11:30:00Z"),
        ("start in 1 hour please", "start", INSTANT, "2026-03-11T10:30:00Z"),
        ("on May 5, 2031", "date", described(TEXT, "As MM/DD/YYYY"), "05/05/2031"),
        ("tomorrow at 3pm", "start", INSTANT, "2026-03-12T15:00:00Z"),
        ("at 2031-01-02T03:04:05+02:00", "start", INSTANT, "2031-01-02T03:04:05+02:00"),
        ("since 2026-01-01", "since", described(INTEGER, "Unix time"), 1_767_225_600),
        ("at 7:05 pm", "time", described(TEXT, "As HH:MM"), "19:05"),
        ("time in Zürich", "timezone", TEXT, "Europe/Zurich"),
        ("pay in japanese yen", "currency", TEXT, "JPY"),
        ("say it in French", "language", described(TEXT, "An ISO 639 code"), "fr"),
        ("holidays in Japan", "country_code", TEXT, "JP"),
        ("sort it descending", "order", {"enum": ["asc", "desc"]}, "desc"),
        ("write to kim@example.com.", "email", TEXT, "kim@example.com"),
        ("see https://example.com/a?b=1.", "url", TEXT, "https://example.com/a?b=1"),
        ("ping 10.0.0.7", "host", TEXT, "10.0.0.7"),
        ("ring +44 7700 900123", "phone", TEXT, "+44 7700 900123"),
        ("go to 12 High Street, Leeds", "address", TEXT, "12 High Street, Leeds"),
        ("books by Ursula K. Le Guin", "author", TEXT, "Ursula K. Le Guin"),
        ("post «déjà vu»", "message", TEXT, "déjà vu"),
        ('post "say \\"hi\\""', "message", TEXT, 'say "hi"'),
        ("sum 3, 4 and 5", "numbers", {"type": "array", "items": INTEGER}, [3, 4, 5]),
        ('with options {"a": [1]}', "options", {"type": "object"}, {"a": [1]}),
    ],
)
def test_a_value_is_put_as_its_parameter_asks(query, name, schema, value):
    assert read(query, route(**{name: schema})) == {name: value}


@pytest.mark.parametrize(
    ("query", "name", "schema"),
    [
        ("on 01/02/2031", "day", DATE),
        ("on 2031-02-30", "day", DATE),
        ("tomorrow at 3pm CET", "start", INSTANT),
        ("start in 24 hour format", "start", INSTANT),
        ("start in 1 minute steps", "start", INSTANT),
        ("count 2.5", "count", INTEGER),
        ("count 500", "count", INTEGER | {"maximum": 100}),
        ("wait 3 months", "timeout_seconds", INTEGER),
        ('use code "abc"', "code", TEXT | {"pattern": "^[0-9]+$"}),
        ("anything but not red", "color", {"enum": ["red", "blue"]}),
        ("weather in Salem", "city", described(TEXT, "In the format 'City, State'")),
        ("time in Paris, Texas", "timezone", TEXT),
        ('log in with "hunter2"', "secret", TEXT | {"format": "password"}),
    ],
)
def test_an_unclear_or_invalid_value_is_left_out(query, name, schema):
    assert read(query, route(**{name: schema})) == {}


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("list them, including drafts", {"drafts": True}),
        ("list them without drafts", {"drafts": False}),
        ("list them, drafts=false", {"drafts": False}),
        ("list them", {}),
    ],
)
def test_a_flag_is_set_only_when_named(query, found):
    assert read(query, route(optional={"drafts": FLAG})) == found


def test_labels_and_directions_outrank_order():
    assert read("height 3 and width 4", route(width=INTEGER, height=INTEGER)) == {"width": 4, "height": 3}
    trip = route(origin=described(TEXT, "A city"), destination=described(TEXT, "A city"))
    assert read("fly to Oslo from Rome", trip) == {"origin": "Rome", "destination": "Oslo"}


def test_a_range_gives_its_year_once():
    found = read("from December 28 to January 3, 2031", route(start_date=DATE, end_date=DATE))
    assert found == {"start_date": "2030-12-28", "end_date": "2031-01-03"}


def test_a_day_and_its_time_go_to_separate_parameters():
    found = read("on May 5, 2031 at 10am", route(date=DATE, time=described(TEXT, "As HH:MM")))
    assert found == {"date": "2031-05-05", "time": "10:00"}


def test_relative_days_follow_the_given_clock_and_need_one():
    assert read("for today", route(day=DATE), now=NOW.astimezone(timezone(-timedelta(hours=10)))) == {
        "day": "2026-03-10"
    }
    assert read("for today", route(day=DATE), now=None) == {}


def test_an_example_in_a_description_adds_nothing_to_a_write_or_to_an_address():
    city = route(city=described(TEXT, "Such as 'Portland, OR'"))
    assert read("go to Portland", city) == {"city": "Portland, OR"}
    assert read("go to Portland", city, writes=True) == {"city": "Portland"}
    assert read("go to Portland, Maine", city) == {"city": "Portland, Maine"}
    address = route(address=described(TEXT, "In the format '1 Main St, Springfield, IL'"))
    assert read("go to 1 Main St, Leeds", address) == {"address": "1 Main St, Leeds"}


def test_properties_are_gathered_into_their_object():
    size = {"type": "object", "properties": {"width": INTEGER, "height": INTEGER}, "required": ["height"]}
    assert read("width 4, height 3", route(size=size)) == {"size": {"width": 4, "height": 3}}
    assert read("width 4", route(size=size)) == {}


@pytest.mark.parametrize("writes", [False, True])
@pytest.mark.parametrize("schema", [INTEGER, TEXT])
def test_a_count_is_not_an_identifier(schema, writes):
    bike = route("getBike", id=schema)
    for query in (
        "get one bike",
        "get 2 bikes",
        "show me 3 red bikes",
        "get the first bike",
        "get 1 of them",
    ):
        assert read(query, bike, writes=writes) == {}, query
    for query in ("get bike 7", "is bike 7 free?", "get the bike with id 7", "get #7"):
        assert read(query, bike, writes=writes) == {"id": 7 if schema is INTEGER else "7"}, query
