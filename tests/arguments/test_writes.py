"""A write takes fewer chances than a read, and a delete fewer still."""

import pytest

from routebus.arguments.extract import MAX_WEIGHED
from tests.arguments.support import FLAG, INTEGER, TEXT, read, route

DELETE_ISSUE = route("delete_issue", issue_id=INTEGER)
DELETE_FILE = route("delete_file", path=TEXT)
DELETE_USER = route("delete_user", username=TEXT)
DELETE_REPO = route("delete_repo", owner=TEXT, repo=TEXT)


@pytest.mark.parametrize(
    ("target", "query", "found"),
    [
        (DELETE_ISSUE, "delete issue 4", {"issue_id": 4}),
        (DELETE_ISSUE, "delete issues 4 and 5", {}),
        (DELETE_ISSUE, "delete issues 4 to 9", {}),
        (DELETE_ISSUE, "delete 4 issues", {}),
        (DELETE_ISSUE, "delete the first issue", {}),
        (DELETE_ISSUE, "delete issues older than 30 days", {}),
        (DELETE_ISSUE, "delete every issue except issue 4", {}),
        (DELETE_FILE, "delete /srv/old.log", {"path": "/srv/old.log"}),
        (DELETE_FILE, "delete the logs in /srv", {}),
        (DELETE_FILE, 'delete the logs in "/srv"', {}),
        (DELETE_FILE, "delete *.log", {}),
        (DELETE_USER, "delete user kim", {"username": "kim"}),
        (DELETE_USER, "delete user accounts", {}),
        (DELETE_USER, "delete the user that Kim reported", {}),
        (DELETE_REPO, "delete acme/site", {"owner": "acme", "repo": "site"}),
        (DELETE_REPO, "delete acme/site or acme/docs", {}),
        (DELETE_REPO, "delete the fork of acme/site", {}),
        (DELETE_REPO, "do not delete acme/site", {}),
    ],
)
def test_a_delete_needs_its_one_target_named(target, query, found):
    assert read(query, target, writes=True) == found


def test_a_forceful_flag_must_be_stated():
    push = route("push", optional={"force": FLAG})
    assert read("push it with force", push) == {"force": True}
    assert read("push it with force", push, writes=True) == {}
    assert read("push it, force=true", push, writes=True) == {"force": True}


def test_a_write_does_not_guess_the_year_of_a_day_that_has_passed():
    book = route(day=TEXT | {"format": "date"})
    assert read("on March 2", book) == {"day": "2026-03-02"}
    assert read("on March 2", book, writes=True) == {}


def test_dictated_text_fills_nothing_else():
    post = route("post", message=TEXT, optional={"priority": INTEGER})
    for query in ('post "set priority 5"', "post a note saying set priority 5"):
        assert read(query, post, writes=True) == {"message": "set priority 5"}


def test_a_write_reads_nothing_of_a_request_that_it_cannot_read_whole():
    query = "delete issue 4" + " and so" * MAX_WEIGHED
    assert read(query, DELETE_ISSUE) == {"issue_id": 4}
    assert read(query, DELETE_ISSUE, writes=True) == {}


def test_a_long_quotation_is_read_whole():
    text = "all work and no play " * 900
    assert read(f'post "{text}"', route("post", message=TEXT), writes=True) == {"message": text}
