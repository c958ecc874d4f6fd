import pytest

from tests.console.desk import TOKENS
from tests.support.browser import expecting
from tests.support.http import Reply

pytestmark = [pytest.mark.asyncio(loop_scope="session"), pytest.mark.xdist_group("console")]
expect = expecting()


async def ask(page, query):
    await page.get_by_label("Request").fill(query)
    await page.get_by_label("Request").press("Enter")
    await expect(page.locator(".quote")).to_have_text(query)


def run(page):
    return page.locator(".launch button")


def latest(page):
    return page.locator(".run").first


async def answer_with(page, change):
    """Have the planner's answer pass through `change`, for plans that no wording is sure to give."""

    async def relay(route):
        plan = await (await route.fetch()).json()
        change(plan)
        await route.fulfill(json=plan)

    await page.route("**/v1/plan", relay)


async def test_a_read_is_planned_run_and_run_afresh(desk, page):
    await page.goto(f"{desk.url}/#token={TOKENS['operator']}")
    await ask(page, "🚲 get issue 9007199254740993")
    assert "token" not in page.url
    await expect(page.locator("tr.chosen")).to_contain_text("desk.getIssue read")
    await expect(page.locator("mark")).to_have_text("9007199254740993")
    assert desk.api.requests == []
    await run(page).dblclick()
    await expect(latest(page)).to_contain_text("Fault 1")
    assert [request.path for request in desk.api.requests] == ["/issues/9007199254740993"]
    desk.api.reply(Reply(json={"title": "Mended"}))
    await page.get_by_role("button", name="Run again").click()
    await expect(latest(page)).to_contain_text("Mended")

    await page.get_by_role("link", name="Catalog").first.click()
    await page.get_by_role("link", name="Playground").click()
    await expect(latest(page)).to_contain_text("Mended")
    await page.reload()
    await expect(latest(page)).to_contain_text("Mended")
    assert len(desk.api.requests) == 2

    await ask(page, "delete issue 7")
    await expect(page.locator("h2 .badge, .verdict .badge")).to_have_text(["destructive", "deny"])
    await expect(run(page)).to_be_disabled()
    await ask(page, "compose a sonnet")
    await expect(page.get_by_role("heading", name="No route")).to_be_visible()


async def test_a_write_says_so_and_only_what_is_on_show_is_sent(desk, page):
    await desk.open(page, "agent")
    await ask(page, 'create an issue titled "One"')
    await expect(page.locator("h2 .badge")).to_have_text("write")
    await expect(page.locator(".description")).to_have_text("Create an issue")
    await page.get_by_label("title").fill("Typed over")
    await expect(run(page)).to_be_enabled()
    await page.get_by_label("Request").fill('create an issue titled "Two"')
    await expect(page.locator(".launch")).to_contain_text("The request has changed")
    await run(page).click(force=True)
    await ask(page, 'create an issue titled "Two"')
    await expect(page.get_by_label("title")).to_have_value("Two")
    await run(page).click()
    await expect(page.locator(".launch")).to_contain_text("has been submitted")
    await run(page).click(force=True)
    assert desk.sent("/issues") == [{"title": "Two"}]


async def test_the_form_takes_missing_and_nested_values_for_a_route_from_the_catalog(desk, page):
    await desk.open(page, "agent", "catalog?q=create+issue")
    await page.get_by_text("desk.issueCreate").click()
    await page.get_by_role("link", name="Open in the playground").click()
    await expect(page.locator(".launch")).to_contain_text("title is missing")
    await page.get_by_label("title").fill("007")
    await page.get_by_text("4 optional").click()
    await page.get_by_label("priority").select_option("high")
    await page.get_by_label("reporter.vip").select_option("false")
    await page.get_by_label("watchers").fill("3\nfour")
    await expect(page.locator(".launch")).to_contain_text("watchers must be a whole number")
    await page.get_by_label("watchers").fill("3\n9007199254740993\n")
    await run(page).click()
    await expect(latest(page).locator(".badge")).to_have_text("ok")
    sent = {"title": "007", "priority": "high", "watchers": [3, 9007199254740993], "reporter": {"vip": False}}
    assert desk.sent("/issues") == [sent]


async def test_a_chosen_candidate_stays_while_its_value_is_supplied(desk, page):
    await answer_with(page, lambda plan: plan.update(unplaced=[]))
    await desk.open(page, "agent")
    await ask(page, "list issues")
    await page.get_by_role("button", name="desk.getIssue").click()
    await page.get_by_label("number").fill("4")
    await run(page).click()
    await expect(latest(page)).to_contain_text("desk.getIssue")
    assert [request.path for request in desk.api.requests] == ["/issues/4"]


async def test_a_route_that_became_a_write_is_not_run(desk, page):
    await desk.open(page, "agent", "playground/desk.getManual")
    await expect(run(page)).to_be_enabled()
    await desk.publish(lambda paths: paths["/manual"].update(post=paths["/manual"].pop("get")))
    try:
        await run(page).click()
        await expect(page.locator(".launch")).to_contain_text("The route has changed")
        assert desk.api.requests == []
    finally:
        await desk.publish()


async def test_a_list_is_a_table_that_says_when_there_is_more(desk, page):
    await desk.open(page, "agent", "playground/desk.listIssues")
    await run(page).click()
    await expect(latest(page).locator("tbody tr").first.locator("td")).to_have_text(
        ["1", "Fault 1", "open", "ann"]
    )
    await expect(latest(page)).to_contain_text("This is part of the list, which has 5 records")
    await latest(page).get_by_role("button", name="Next page").click()
    await expect(latest(page).locator("tbody td:first-child")).to_have_text(["3", "4"])
    await latest(page).get_by_role("button", name="All pages").click()
    await expect(latest(page).locator("tbody td:first-child")).to_have_text(list("12345"))


async def test_unplaced_words_stop_the_call_and_a_look_up_is_shown(desk, page):
    def change(plan):
        where = [{"field": "title", "value": "Fault 4"}]
        lookup = {"route": "desk.listIssues", "where": where, "field": "number", "argument": ["number"]}
        plan["calls"][0] |= {"arguments": {}, "lookups": [lookup], "explanation": None}
        plan["unplaced"] = [{"start": 4, "end": 9, "kind": "thing"}]

    await answer_with(page, change)
    await desk.open(page, "agent")
    await ask(page, "get issue 7")
    await expect(page.locator("mark.unplaced")).to_have_text("issue")
    await expect(page.locator(".lookup")).to_contain_text(
        'the number from desk.listIssues where title is "Fault 4"'
    )
    await expect(page.locator(".verdict")).to_contain_text("allow")
    await expect(run(page)).to_be_disabled()
    await page.get_by_role("checkbox").check()
    await run(page).click()
    await expect(latest(page).locator(".sent")).to_have_text('{"number":4}')


async def test_a_required_field_may_be_left_to_the_record_that_is_replaced(desk, page):
    lookup = {"route": "desk.getIssue", "arguments": {"number": 1}, "use": "rest"}
    await answer_with(page, lambda plan: plan["calls"][0].update(arguments={}, lookups=[lookup]))
    await desk.open(page, "agent")
    await ask(page, 'create an issue titled "One"')
    await expect(page.locator(".lookup")).to_have_text(
        'Fields that are left empty keep their values in the record from desk.getIssue {"number":1}'
    )
    await run(page).click()
    await expect(latest(page).locator(".badge")).to_have_text("ok")
    assert desk.sent("/issues") == [{"title": "Fault 1"}]


async def test_a_write_whose_answer_is_lost_is_not_repeated(desk, page):
    async def lose(route):
        await route.fetch()
        await route.abort()

    await page.route("**/v1/execute", lose, times=1)
    await desk.open(page, "agent", "playground/desk.issueCreate")
    await page.get_by_label("title").fill("Once")
    await run(page).click()
    await page.get_by_role("button", name="Ask again").click()
    await expect(latest(page).locator(".badge")).to_have_text("ok")
    assert desk.sent("/issues") == [{"title": "Once"}]
