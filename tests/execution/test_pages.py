import pytest

from routebus.execution.pages import walk
from tests.execution.lists import CAP, INT, OFFSET, PAGED, STYLES, TEXT, client_for, records_in, rows, serve
from tests.support.http import HttpServer, Reply


@pytest.fixture
def server():
    with HttpServer() as server:
        yield server


async def call(client, arguments=None, **options):
    return (await client.call("api.rows", arguments, **options)).results[0]


def code_of(result):
    return result.status, result.error and result.error.code


@pytest.mark.parametrize("name", STYLES)
async def test_every_style_gives_the_whole_list(name, server, tmp_path):
    style = STYLES[name]
    async with await client_for(tmp_path, server, style.parameters, in_body=style.in_body) as client:
        for count in (0, 3, CAP, 2 * CAP, 24):
            serve(server, style, everything := rows(count))
            whole = await call(client, all=True)
            assert (whole.status, records_in(style, whole.data)) == ("ok", everything)
            assert whole.page is None if count <= CAP and not whole.page else not whole.page.more
            if count:
                assert (await call(client, count=True)).data == {"count": count}

            page = await call(client)
            seen = records_in(style, page.data)
            assert count <= CAP or (page.page.more and page.page.total in (None, count))
            while page.page and page.page.more:
                page = await call(client, cursor=page.page.next)
                seen += records_in(style, page.data)
            assert seen == everything


@pytest.mark.parametrize("name", [name for name, style in STYLES.items() if "limit" in style.parameters])
async def test_a_page_shorter_than_asked_for_is_not_the_end(name, server, tmp_path):
    serve(server, STYLES[name], rows(24))
    async with await client_for(tmp_path, server, STYLES[name].parameters) as client:
        assert (await call(client, {"limit": 100})).page.more
        assert (await call(client, {"limit": 100}, count=True)).data == {"count": 24}


async def test_pages_counted_in_the_size_asked_for_skip_nothing(server, tmp_path):
    def reply(request):
        size, page = int(request.query["limit"][0]), int(request.query.get("page", [1])[0])
        return Reply(json=rows(24)[(page - 1) * size :][: min(size, CAP)])

    server.reply(reply)
    async with await client_for(tmp_path, server, PAGED) as client:
        assert (await call(client, {"limit": 100}, all=True)).data == rows(24)


async def test_joined_pages_do_not_say_that_there_is_a_next(server, tmp_path):
    style = STYLES["cursor in a body"]
    serve(server, style, rows(9))
    async with await client_for(tmp_path, server, style.parameters, in_body=True) as client:
        result = await call(client, all=True)
    assert (result.data, result.page.more, result.page.total) == ({"results": rows(9)}, False, 9)


async def test_a_list_with_no_sign_of_paging_has_no_page(server, tmp_path):
    server.reply(Reply(json=rows(50)))
    async with await client_for(tmp_path, server, {"state": TEXT}) as client:
        assert (await call(client)).page is None
        assert (await call(client, count=True)).data == {"count": 50}
    assert len(server.requests) == 2


async def test_a_route_with_only_a_size_is_asked_for_more(server, tmp_path):
    async with await client_for(tmp_path, server, {"max_count": INT}) as client:
        server.reply(lambda request: Reply(json=rows(24)[: int(request.query.get("max_count", [10])[0])]))
        first = await call(client)
        assert first.page.more and first.data + (await call(client, cursor=first.page.next)).data == rows(24)
        assert (await call(client, count=True)).data == {"count": 24}
        server.reply(Reply(json=rows(100)))
        assert code_of(await call(client, count=True)) == ("failed", "incomplete")


async def assert_not_whole(client, words):
    whole = await call(client, all=True)
    assert whole.page.more and words in str((whole.warnings, whole.error))
    assert whole.page.total is None or whole.page.total > len(str(whole.data).split("'id'")) - 1
    for options in ({"count": True}, {"order": ["id"], "limit": 1}, {"where": ["even=true"]}):
        result = await call(client, **options)
        assert (*code_of(result), result.data) == ("failed", "incomplete", None)
    return whole


async def test_a_link_to_another_origin_is_not_followed(server, tmp_path):
    with HttpServer() as other:
        server.reply(Reply(json=rows(3), headers={"Link": f'<{other.url}/rows?page=2>; rel="next"'}))
        async with await client_for(tmp_path, server, PAGED) as client:
            assert (await assert_not_whole(client, "another origin")).page.next is None
        assert other.requests == []


@pytest.mark.parametrize(
    ("parameters", "reply", "words"),
    [
        ({"cursor": TEXT}, Reply(json={"items": rows(3), "next_cursor": "again"}), "same page twice"),
        (PAGED, Reply(json=rows(3)), "same page twice"),
        ({}, Reply(json={"items": rows(3), "has_more": True}), "no way to ask"),
        ({}, Reply(json={"items": rows(3), "next": None, "total": 5_000}), "counts 5,000 records"),
    ],
)
async def test_a_list_that_cannot_be_read_to_its_end_says_so(parameters, reply, words, server, tmp_path):
    server.reply(reply)
    async with await client_for(tmp_path, server, parameters) as client:
        assert str((await assert_not_whole(client, words)).data).count("'id'") == 3


async def test_cursors_that_go_round_end(server, tmp_path):
    def reply(request):
        after = {"a": "b"}.get(request.query.get("cursor", [""])[0], "a")
        return Reply(json={"items": [{"id": len(server.requests)}], "next_cursor": after})

    server.reply(reply)
    async with await client_for(tmp_path, server, {"cursor": TEXT}) as client:
        await assert_not_whole(client, "loop")


async def test_a_bound_leaves_a_cursor_for_the_rest(server, tmp_path, monkeypatch):
    monkeypatch.setattr(walk, "MAX_PAGES", 3)
    serve(server, STYLES["offset alone"], rows(24))
    async with await client_for(tmp_path, server, OFFSET) as client:
        first = await assert_not_whole(client, "at most 3 pages")
        rest = await call(client, cursor=first.page.next, all=True)
    assert (first.data + rest.data, rest.page.more, rest.page.total) == (rows(24), False, 24)


async def test_a_page_that_fails_keeps_the_records_so_far(server, tmp_path):
    server.reply(lambda r: Reply(403, json={"why": "quota"}) if r.query else Reply(json=rows(3)))
    async with await client_for(tmp_path, server, OFFSET) as client:
        whole = await assert_not_whole(client, "403")
    assert (*code_of(whole), whole.data, whole.error.status) == ("failed", "incomplete", rows(3), 403)


async def test_a_missing_page_is_the_end_only_if_none_was_promised(server, tmp_path):
    async with await client_for(tmp_path, server, PAGED) as client:
        server.reply(lambda r: Reply(404) if r.query else Reply(json=rows(3)))
        assert (await call(client, count=True)).data == {"count": 3}
        server.reply(lambda r: Reply(404) if r.query else Reply(json=rows(3), headers={"X-Total-Count": 9}))
        await assert_not_whole(client, "404")


async def test_a_total_that_only_counts_the_page_is_found_out(server, tmp_path):
    style = STYLES["number alone"]
    serve(
        server,
        type(style)(PAGED, style.where, lambda p: (p.rows, {"X-Total-Count": len(p.rows)})),
        rows(24),
        10,
    )
    async with await client_for(tmp_path, server, PAGED) as client:
        assert (await call(client, count=True)).data == {"count": 24}


async def test_a_record_that_moves_to_the_next_page_counts_once(server, tmp_path):
    server.reply(Reply(json=rows(3)), Reply(json=rows(5)[2:]), Reply(json=[]))
    async with await client_for(tmp_path, server, OFFSET) as client:
        assert (await call(client, all=True)).data == rows(5)


async def test_a_selection_reads_only_as_far_as_it_must(server, tmp_path):
    serve(server, STYLES["offset and a total"], rows(24))
    async with await client_for(tmp_path, server, OFFSET) as client:
        first = await call(client, where=["even=true"], limit=4, fields=["id"])
        assert (first.data, len(server.requests)) == ({"dags": [{"id": n} for n in (2, 4, 6, 8)]}, 2)
        assert (first.page.more, first.page.total) == (True, None)
        assert (await call(client, cursor=first.page.next)).data["dags"][0]["id"] == 10
        last = await call(client, order=["-id"], limit=1)
        assert (last.data["dags"], last.page.total) == (rows(24)[-1:], 24)
        assert (await call(client, where=["even=true", "id>20"], count=True)).data == {"count": 2}
        assert code_of(await call(client, where=["evn=true"], count=True)) == ("failed", "unknown_field")
        assert code_of(await call(client, {"offset": 7}, count=True)) == ("not_sent", "invalid_arguments")


async def test_a_cursor_serves_only_its_own_caller_and_call(server, tmp_path):
    serve(server, STYLES["offset alone"], rows(24))
    async with await client_for(tmp_path, server, OFFSET) as client:
        cursor = (await call(client, {"limit": 2})).page.next
        for refused in (
            await call(client.as_caller("other"), cursor=cursor),
            await call(client, {"limit": 3}, cursor=cursor),
            await call(client, cursor=cursor, count=True),
            await call(client, cursor="a.b *"),
        ):
            assert code_of(refused) == ("not_sent", "invalid_cursor")
        for arguments in ({}, {"limit": 2}):
            second = await call(client, arguments, cursor=cursor)
            assert (second.data, second.arguments) == (rows(4)[2:], {"limit": 2, "offset": 2})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            '[[policy.rules]]\neffect = "deny"\noperation = "api.rows"\nwhen = { offset = { one_of = [7] } }',
            "says deny",
        ),
        ("[[policy.limits]]\ncalls = 2\nseconds = 60\nper = 'caller'", "allows 2 calls"),
    ],
)
async def test_each_page_is_under_policy_and_limits(text, words, server, tmp_path):
    serve(server, STYLES["offset alone"], rows(24))
    async with await client_for(tmp_path, server, OFFSET, text) as client:
        whole = await call(client, {"offset": 0}, all=True)
    assert code_of(whole) == ("failed", "incomplete") and words in whole.error.message
    assert len(whole.data) == CAP * len(server.requests) < 24


async def test_a_route_that_is_no_read_is_sent_once(server, tmp_path):
    serve(server, STYLES["offset alone"], rows(24))
    text = '[policy]\nallow_mutations = true\n[routes."api.rows"]\nread_only = false'
    async with await client_for(tmp_path, server, OFFSET, text) as client:
        whole = await call(client, all=True)
    assert (whole.status, whole.page.more, len(server.requests)) == ("ok", True, 1)


async def test_configuration_names_what_cannot_be_detected(server, tmp_path):
    def reply(request):
        start = int(request.query.get("weiter", [0])[0])
        more = {"marke": str(start + CAP)} if start + CAP < 24 else {}
        return Reply(json={"zeilen": rows(24)[start : start + CAP], "spalten": ["id"], "rest": more})

    server.reply(reply)
    text = '[routes."api.rows"]\npaging = { cursor = "weiter", next = "rest.marke", items = "zeilen" }'
    async with await client_for(tmp_path, server, {"weiter": TEXT}, text) as client:
        assert (await call(client, count=True)).data == {"count": 24}


async def test_configuration_can_turn_paging_off(server, tmp_path):
    server.reply(Reply(json=rows(3)))
    async with await client_for(tmp_path, server, PAGED, '[routes."api.rows"]\npaging = false') as client:
        assert ((await call(client)).page, (await call(client, count=True)).data) == (None, {"count": 3})


async def test_headers_reach_the_caller_but_no_cookie(server, tmp_path):
    server.reply(
        Reply(json={}, headers={"ETag": '"7"', "Location": "/rows/7", "Set-Cookie": "a=b", "X-A": "b"})
    )
    async with await client_for(tmp_path, server, {}) as client:
        assert (await call(client)).headers == {"location": "/rows/7", "etag": '"7"'}


async def test_the_total_beside_a_list_can_be_asked_for_alone(server, tmp_path):
    server.reply(Reply(json={"dags": rows(3), "total_entries": 3}))
    async with await client_for(tmp_path, server, OFFSET) as client:
        result = await call(client, fields=["total_entries"])
    assert (result.data, result.page.more) == ({"total_entries": 3}, False)


@pytest.mark.parametrize(
    "data", [{"id": 1, "tags": ["a"], "last": False}, {"title": "a", "tags": [], "done": False}]
)
async def test_a_record_that_holds_a_list_is_no_page(data, server, tmp_path):
    server.reply(Reply(json=data))
    async with await client_for(tmp_path, server, {}) as client:
        assert (await call(client)).page is None
        assert code_of(await call(client, count=True)) == ("failed", "not_a_list")


async def test_a_list_too_long_for_one_result_is_cut_between_records(world, shop, monkeypatch):
    monkeypatch.setattr("routebus.execution.executor._MAX_RESULT_BYTES", 2_000_000)
    bikes = [{"id": n, "name": "x" * 100_000} for n in range(25)]
    shop.reply(Reply(json=bikes), path="/bikes")
    client = await world.start()
    results = [(await client.call("shop.listBikes")).results[0]]
    while results[-1].page.more:
        results += (await client.call("shop.listBikes", cursor=results[-1].page.next)).results
    assert len(results) > 1 and [bike for result in results for bike in result.data] == bikes


async def test_an_error_with_status_200_is_not_the_end(server, tmp_path):
    server.reply(lambda r: Reply(json={"message": "slow down"} if r.query else {"items": rows(3)}))
    async with await client_for(tmp_path, server, OFFSET) as client:
        await assert_not_whole(client, "not a list like the first")


async def test_a_very_long_list_is_counted_by_its_total(server, tmp_path):
    serve(server, STYLES["offset and a total"], rows(1_000))
    async with await client_for(tmp_path, server, OFFSET) as client:
        assert ((await call(client, count=True)).data, len(server.requests)) == ({"count": 1_000}, 1)


async def test_a_selection_may_begin_after_an_id(server, tmp_path):
    serve(server, STYLES["last id alone"], rows(24))
    async with await client_for(tmp_path, server, {"since_id": INT}) as client:
        assert (await call(client, {"since_id": 4}, count=True)).data == {"count": 20}
