"""What holds for any request."""

import json
import os
import subprocess
import sys
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from routebus.arguments.extract import extract
from routebus.reading.tokens import tokenise
from routebus_contracts.plans import MAX_QUERY_CHARS
from tests.arguments.suites import NOW
from tests.arguments.support import FLAG, INTEGER, NUMBER, TEXT, read, route
from tests.support.needs import ROOT

COPIED = {"owner": TEXT, "repo": TEXT, "title": TEXT, "path": TEXT, "branch": TEXT, "email": TEXT, "q": TEXT}
CONVERTED = {
    "count": INTEGER | {"minimum": 1, "maximum": 100},
    "rate": NUMBER,
    "timeout_seconds": INTEGER,
    "latitude": NUMBER,
    "longitude": NUMBER,
    "since": TEXT | {"format": "date-time"},
    "until": INTEGER | {"description": "Unix time"},
    "day": TEXT | {"format": "date"},
    "time": TEXT | {"description": "As HH:MM"},
    "timezone": TEXT,
    "city": TEXT | {"description": "Such as 'Portland, OR'"},
    "phone": TEXT,
    "formula": TEXT,
    "state": {"enum": ["open", "closed"]},
    "private": FLAG,
    "tags": {"type": "array", "items": TEXT, "maxItems": 2},
    "ids": {"type": "array", "items": INTEGER},
    "size": {"type": "object", "properties": {"width": INTEGER}},
}
ROUTES = [route(**COPIED, **CONVERTED), route(optional=COPIED | CONVERTED), route("delete_it", **COPIED)]
WORDS = """set delete the to in from by of and or not with titled saying called : = , . [ ] { } ( ) " ' ` /
    # - 's acme/site https://example.com/a/b.git /srv/a.txt *.py main v1.2.3 kim@example.com @kim Tokyo New
    Portland 0 5 -3 1e99 2.5 48.85 S 5% $5k 300K five hundred third minutes months ago last next 3pm 25:61 UTC
    tomorrow Friday March 31st 0000-01-01 9999-12-31 0001-01-01T00:00:00+23:59 2031 01/02/2031 +44 open closed
    x^2 Street İ ǅ ß ² ٣ 東京 _ é \\"""
PIECES = [*WORDS.split(), *COPIED, *CONVERTED, '"two words"', '{"width": 1}']
requests = st.lists(
    st.tuples(st.sampled_from(PIECES) | st.text(max_size=4), st.sampled_from([" ", " ", " ", "", "\n"])),
    max_size=16,
).map(lambda parts: "".join(piece + gap for piece, gap in parts))
seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@seeded
@given(requests, st.sampled_from(ROUTES), st.booleans())
def test_values_are_valid_and_come_from_separate_spans(query, target, writes):
    found = extract(query, tokenise(query), target, now=NOW, writes=writes)
    for name, own in found.items():
        assert target.accepts(name, own.value)
        assert json.loads(json.dumps(own.value, allow_nan=False)) == own.value
        assert 0 <= own.start < own.end <= len(query)
        if name in COPIED:
            assert own.value in query[own.start : own.end].replace('\\"', '"')
    spans = sorted((own.start, own.end) for name, own in found.items() if name != "size")
    assert all(one[1] <= two[0] for one, two in pairwise(spans))


@seeded
@given(requests, st.sampled_from(ROUTES), st.sets(st.sampled_from([*COPIED, *CONVERTED])))
def test_given_arguments_are_not_read_and_their_words_go_to_no_other(query, target, names):
    expected = {name: value for name, value in read(query, target).items() if name not in names}
    assert read(query, target, given=names) == expected


@seeded
@given(requests, requests, requests)
def test_a_clause_is_read_alone_with_spans_in_the_whole_request(before, clause, after):
    tokens, start = tokenise(clause), len(before)
    alone = extract(clause, tokens, ROUTES[0], now=NOW, writes=False)
    moved = [(first + start, last + start) for first, last in tokens]
    within = extract(before + clause + after, moved, ROUTES[0], now=NOW, writes=False)
    assert within == {name: (own.value, own.start + start, own.end + start) for name, own in alone.items()}


@pytest.mark.parametrize(
    "unit", ['\\"', '"', "'a ", "“", "[", "{", "9", "1,", "a.", "a/", "a:", "-", "x+", " "]
)
def test_the_longest_request_of_one_repeated_mark_gives_valid_values(unit):
    query = ("count 5 " + unit * MAX_QUERY_CHARS)[:MAX_QUERY_CHARS]
    found = read(query, ROUTES[1])
    assert found["count"] == 5
    assert all(ROUTES[1].accepts(name, value) for name, value in found.items())


def test_another_process_reads_the_same_values():
    """Replay runs under another hash seed, so no result may depend on the order of a set."""
    script = """
import random
from tests.arguments.test_invariants import PIECES, ROUTES, read
draw = random.Random(1)
print(ascii([read(" ".join(draw.choices(PIECES, k=14)), target) for target in ROUTES for _ in range(100)]))
"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(outputs) == 1
    assert b"'repo': 'site'" in outputs.pop()
