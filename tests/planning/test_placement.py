"""Every word of a request becomes part of a call, or nothing is sent."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from routebus import ModelQueryAnalyzer
from tests.planning.helpdesk import FLAG, OPERATIONS, TEXT, TICKET, helpdesk, in_short, many, record

READS = {name for key, (name, *_) in OPERATIONS.items() if key.startswith("GET")}
COUNT = "answer: the count, over all pages"
BILLING = "look-up: queue_id is the id from listQueues where name or id is 'billing'"


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return helpdesk(tmp_path_factory.mktemp("helpdesk"))


def edit(number, changes):
    return f"updateTicket {{'data': {changes}, 'ticket_id': {number}}}"


QUESTIONS = {
    "list all tickets": "listTickets | pages: all",
    "how many closed tickets are there": f"listTickets {{'status': 'closed'}} | {COUNT}",
    "Morning! Could you pull up the open tickets, please?": "listTickets {'status': 'open'}",
    "tickets assigned to me": "listTickets | where: assignees is the data.login from getMe",
    "unassigned tickets": "listTickets | where: assignees is empty",
    "tickets that are not tagged vip": "listTickets | where: tags is not 'vip'",
    "tickets created by ada": "listTickets | where: author is 'ada'",
    "tickets with more than 3 votes": "listTickets | where: votes is above 3",
    "tickets in the billing queue": (
        "listTickets | where: queue_id is the id from listQueues where name is 'billing'"
    ),
    "the 3 tickets with the most votes": "listTickets | order: votes descending | limit: 3",
    "list up to 5 tickets, skipping the first 10": "listTickets {'limit': 5, 'offset': 10}",
    "list queues, excluding archived ones": "listQueues {'exclude_archived': true}",
    "archived queues": "listQueues | where: archived is not empty",
    "queues other than billing": "listQueues | where: name is not 'billing'",
    "agents who aren't admins": "listAgents | where: admin is empty",
    "which macros are switched off?": "listMacros | where: enabled is empty",
    "tickets created in March 2031": (
        "listTickets | where: created_at is at least '2031-03-01' and created_at is below '2031-04-01'"
    ),
    "I will delete ticket 7. Who is assigned to it?": "getTicket {'ticket_id': 7}",
    "One question: how many queues are there?": f"listQueues | {COUNT}",
    "who am I": "getMe",
    "who is assigned to ticket 7": "getTicket {'ticket_id': 7}",
    "how many members does the billing queue have": f"getQueue | {BILLING} | {COUNT}",
}
ORDERS = {
    "close ticket 7": edit(7, "{'status': 'closed'}"),
    "cancel ticket 7": edit(7, "{'status': 'cancelled'}"),
    "Would you mind closing ticket 7?": edit(7, "{'status': 'closed'}"),
    "close ticket 7 without escalating it": edit(7, "{'status': 'closed'}"),
    "close tickets 7 and 8": edit(7, "{'status': 'closed'}") + " + " + edit(8, "{'status': 'closed'}"),
    'close ticket 7 with the note "duplicate"': (
        edit(7, "{'status': 'closed'}") + " + createNote {'data': {'text': 'duplicate'}, 'ticket_id': 7}"
    ),
    'close ticket 7 saying "duplicate"': (
        edit(7, "{'status': 'closed'}") + " + createNote {'data': {'text': 'duplicate'}, 'ticket_id': 7}"
    ),
    "close ticket 7 if it has no assignees": (
        edit(7, "{'status': 'closed'}") + " | only if: data.assignees is empty in getTicket"
    ),
    "assign ticket 7 to ada": (
        edit(7, "{'assignees': ['ada']}")
        + " | look-up: data.assignees is added to the data.assignees.login from getTicket"
    ),
    "remove the vip tag from ticket 7": (
        edit(7, "{'tags': ['vip']}") + " | look-up: data.tags is taken out of the data.tags from getTicket"
    ),
    "move ticket 7 to the billing queue": (
        "updateTicket {'ticket_id': 7} | " + BILLING.replace("queue_id", "data.queue_id")
    ),
    "escalate the ticket about the broken printer": (
        "escalateTicket | look-up: ticket_id is the id from listTickets(status='all') "
        "where title or description contains 'broken printer'"
    ),
    'create a ticket titled "Slow login" and escalate it': (
        "createTicket {'data': {'title': 'Slow login'}} + "
        "escalateTicket | look-up: ticket_id is the data.id from the result of call 1"
    ),
    "archive the billing queue": f"updateQueue {{'data': {{'archived': true}}}} | {BILLING}",
    "rename the billing queue to Money Matters": (
        f"updateQueue {{'data': {{'name': 'Money Matters'}}}} | {BILLING}"
    ),
    "add ada and bob to the billing queue": (
        f"updateQueue {{'data': {{'members': ['ada', 'bob']}}}} | {BILLING}"
        " | look-up: data.members is added to the data.members from getQueue"
    ),
    "new queue called sales with labels region=eu and tier=2": (
        "createQueue {'data': {'labels': {'region': 'eu', 'tier': '2'}, 'name': 'sales'}}"
    ),
    "turn off the greeting macro": (
        "updateMacro {'data': {'enabled': false}}"
        " | look-up: macro_id is the id from listMacros where name or id is 'greeting'"
        " | look-up: every other field stays as in the record from getMacro"
    ),
    "We don't need the billing queue any more, so please delete it": f"deleteQueue | {BILLING}",
}


@pytest.mark.parametrize(("query", "calls"), [*QUESTIONS.items(), *ORDERS.items()])
def test_a_request_gets_exactly_its_calls(plan, query, calls):
    made = plan(query)
    assert (in_short(made), made.executable) == (calls, True)


@pytest.mark.parametrize(
    ("query", "words", "kind"),
    [
        ("list overdue macros", "overdue", "filter"),
        ("list the open tickets from Norway", "Norway", "thing"),
        ("the oldest macros", "oldest", "order"),
        ("list tickets without attachments", "without attachments", "negation"),
        ("which agents are down", "down", "thing"),
        ("close ticket 7 once the customer agrees", "once the customer agrees", "condition"),
        ("close ticket 7 tomorrow", "tomorrow", "value"),
        ("delete ticket 7 later", "later", "condition"),
        ("delete ticket 7. Not yet.", "Not", "negation"),
        ("assign ticket 7 to only ada", "only", "filter"),
        ("close ticket 7 and refund the customer", "refund the customer", "action"),
        ('create a ticket titled "Slow" with priority 3', "priority 3", "value"),
    ],
)
def test_words_that_no_call_serves_are_named_and_hold_the_plan_back(plan, query, words, kind):
    made = plan(query)
    assert [(query[each.start : each.end], each.kind) for each in made.unplaced] == [(words, kind)]
    assert made.calls
    assert not made.executable


def test_a_value_in_a_ban_is_not_set(plan):
    made = plan("close ticket 7, but don't assign it to ada")
    assert "ada" not in in_short(made)


@pytest.mark.parametrize("query", ["delete the oldest draft", "delete the drafts from ada@example.com"])
def test_a_refusal_shows_no_call_that_would_delete_everything(plan, query):
    made = plan(query)
    assert (made.calls, made.no_route) == ([], "unasked_write")


def test_an_id_belongs_to_its_noun(plan):
    made = plan('update ticket 7 with the text "hello"', only=["desk.updateNote"])
    assert made.calls[0].missing_required_arguments == ["note_id"]


def test_what_needs_more_calls_than_are_allowed_is_unplaced(plan):
    made = plan("close tickets 7 and 8", max_calls=1)
    assert (len(made.calls), made.executable) == (1, False)


@pytest.mark.parametrize(
    "query",
    [
        "should I delete ticket 7?",
        "just wondering, who is allowed to escalate ticket 7?",
        "would deleting the billing queue lose its tickets?",
        "don't close ticket 7",
        "I closed ticket 7 yesterday",
        "close it",
        "delete that ticket from the billing queue",
        "remove the description from ticket 7",
        "move Printer Trouble to the billing queue",
        "escalation count of ticket 7",
        "good morning",
        "shift plan night-1",
        "shift plans of ada",
        "queue billing",
        "start queue sales",
        "drain the billing queue",
        "rename ticket 7 to closed",
        "delete the queues called the",
        "escalate of ticket 7",
        "I'm going to delete ticket 7",
        "can I delete ticket 7?",
        "delete ticket 7?",
        "close ticket 7. Actually, don't.",
        "delete all test queues",
        "delete ticket 7 and its notes",
        "delete ticket 7 but keep the notes",
        "set the description of ticket 7 to nothing",
    ],
)
def test_no_write_runs_that_was_not_ordered(plan, query):
    made = plan(query)
    assert not made.executable or {call.endpoint for call in made.calls} <= READS, in_short(made)


@pytest.mark.parametrize(
    "query",
    [
        *(
            f"{verb} ticket 7"
            for verb in ("duplicate", "revert", "ping", "confirm", "take", "report", "verify")
        ),
        "rebuild the billing queue",
        "import shift plan 7",
    ],
)
def test_no_read_answers_an_order_that_no_route_serves(plan, query):
    made = plan(query)
    assert not made.executable, in_short(made)


@pytest.mark.parametrize(
    "query", ["take a look at ticket 7", "confirm the status of ticket 7", "verify ticket 7 exists"]
)
def test_a_verb_that_may_act_only_shows_when_the_thing_is_not_its_object(plan, query):
    made = plan(query)
    assert (in_short(made), made.executable) == ("getTicket {'ticket_id': 7}", True)


def test_a_verb_that_two_kinds_of_thing_share_needs_the_kind(tmp_path):
    named = record(["name"], name=TEXT)
    more = {
        f"POST /{kind}s/pull": (f"{kind}Pull", f"Pull a {kind}", None, named) for kind in ("theme", "font")
    }
    plan = helpdesk(tmp_path, more=more)
    assert not plan('pull "serif:16"').executable
    made = plan('pull the font "serif:16"')
    assert (in_short(made), made.executable) == ("fontPull {'data': {'name': 'serif:16'}}", True)


def test_to_flag_a_thing_is_not_just_any_update_of_it(tmp_path):
    more = {"PUT /messages": ("setMessageStatus", "Set status", None, record(ids=many(TEXT), seen=FLAG))}
    plan = helpdesk(tmp_path, more=more)
    assert not plan("flag message m-7").executable
    made = plan("flag message m-7 as seen")
    assert made.executable
    assert in_short(made) == "setMessageStatus {'data': {'ids': ['m-7'], 'seen': true}}"


def test_my_is_not_dropped_where_nothing_can_narrow_by_it(tmp_path):
    more = {"GET /bookings": ("listBookings", "List bookings", many(record(id=TEXT, attendee=TEXT)), {})}
    plan = helpdesk(tmp_path, more=more)
    assert plan("list the bookings").executable
    assert not plan("list my bookings").executable


def test_a_request_is_mine_when_i_made_it(tmp_path):
    more = {"GET /leave_requests": ("listLeaveRequests", "List leave requests", many(TICKET), {})}
    plan = helpdesk(tmp_path, more=more)
    assert "where: author is" in in_short(plan("list my leave requests"))
    assert "author" not in in_short(plan("list my leave requests assigned to me"))
    assert "where: assignees is" in in_short(plan("list my tickets"))


ANY = sorted({word for query in (*QUESTIONS, *ORDERS) for word in query.split()} | set(",.?:=#{}\"'\n"))
seeded = settings(derandomize=True, max_examples=150, deadline=None)


@settings(seeded, max_examples=400)
@given(st.lists(st.sampled_from(ANY), min_size=1, max_size=14).map(" ".join).filter(str.strip))
def test_any_jumble_of_words_gets_a_plan_whose_spans_lie_in_it(plan, query):
    made = plan(query)
    assert all(0 <= each.start < each.end <= len(query) for each in made.unplaced)
    assert not (made.unplaced and made.executable)


@seeded
@given(st.sampled_from([*QUESTIONS, *ORDERS]), st.sampled_from(["ZX-9041", "77123", '"qq zz"']))
def test_a_value_that_is_added_reaches_a_call_or_stops_it(plan, query, value):
    made = plan(f"{query.rstrip('?')} with serial {value}")
    assert not made.executable or value.strip('"') in in_short(made)


@seeded
@given(
    st.sampled_from(
        ["should I {}?", "how do I {}?", "do not {}", "what happens if I {}?", "can I {}?", "I'm about to {}"]
    ),
    st.data(),
)
def test_an_order_that_is_only_spoken_of_runs_no_write(plan, frame, data):
    made = plan(frame.format(data.draw(st.sampled_from([order for order in ORDERS if order[0].islower()]))))
    assert not made.executable or {call.endpoint for call in made.calls} <= READS, in_short(made)


@seeded
@given(
    st.sampled_from(["please {}", "Could you {}? Thanks!", "Hi! I am tidying up. Kindly {}, if possible."]),
    st.sampled_from([order for order in ORDERS if order[0].islower() and not order.startswith("new")]),
)
def test_courtesy_changes_no_call(plan, frame, order):
    assert in_short(plan(frame.format(order))) == ORDERS[order]


def test_a_model_gets_its_chance_under_the_same_check(tmp_path):
    def model(_):
        return {"preferred_endpoints": ["desk.listTickets"], "arguments": {"status": "closed"}}

    plan = helpdesk(tmp_path, ModelQueryAnalyzer(model))
    assert in_short(plan("list the wrapped-up cases")) == "listTickets {'status': 'closed'}"
    assert plan("list the wrapped-up cases").executable
    assert not plan("list the closed cases from Norway").executable
