"""One list of records, served over HTTP in each of the ways that real APIs page."""

import json
from dataclasses import dataclass
from urllib.parse import urlencode

from routebus import InMemoryRegistry, LocalClient
from routebus.sources.load import load_tools
from tests.support.bus import configured
from tests.support.http import Reply

CAP = 7


def rows(count):
    return [{"id": n, "name": f"row {n}", "even": n % 2 == 0} for n in range(1, count + 1)]


@dataclass
class Style:
    """`answer(page)` gives the body, or it and the headers. `where` finds the start among the arguments."""

    parameters: dict
    where: object
    answer: object
    inside: str = ""
    in_body: bool = False


class Page:
    def __init__(self, everything, start, size, url):
        self.rows, self.total, self.size, self.url = (
            everything[start : start + size],
            len(everything),
            size,
            url,
        )
        self.end, self.number = start + len(self.rows), start // size + 1
        self.more, self.pages = self.end < self.total, -(-self.total // size)
        self.token = f"t/{self.end}+=" if self.more else None

    def link(self, **query):
        return f"{self.url}?{urlencode(query)}" if self.more else None

    def header(self, name, value):
        return {name: value} if self.more else {}


def numbered(name="page", first=1):
    return lambda given, size: max(int(given.get(name, first)) - first, 0) * size


def offset(name):
    return lambda given, size: int(given.get(name, 0))


def token(name):
    return lambda given, size: int(given.get(name, "t/0+=")[2:-2])


INT, TEXT = {"type": "integer"}, {"type": "string"}
PAGED, OFFSET = {"page": INT, "limit": INT}, {"offset": INT, "limit": INT}
STYLES = {
    "link header": Style(
        PAGED,
        numbered(),
        lambda p: (
            p.rows,
            p.header("Link", f'<{p.url}>; rel="first", <{p.link(page=p.number + 1)}>; rel="next"'),
        ),
    ),
    "link with an undeclared parameter": Style(
        {}, token("at"), lambda p: (p.rows, p.header("Link", f"<{p.link(at=p.token)}>; rel=next"))
    ),
    "next URL in a header": Style(
        {"_limit": INT, "_token": TEXT},
        token("_token"),
        lambda p: ({"data": p.rows}, p.header("Next-Page", p.link(_token=p.token))),
        "data",
    ),
    "next number in a header": Style(
        PAGED, numbered(), lambda p: (p.rows, {"X-Next-Page": p.number + 1 if p.more else ""})
    ),
    "next URL and a count": Style(
        PAGED,
        numbered(),
        lambda p: {"count": p.total, "next": p.link(page=p.number + 1), "results": p.rows},
        "results",
    ),
    "relative next URL, nested": Style(
        {},
        offset("from"),
        lambda p: {
            "_embedded": {"rows": p.rows},
            "_links": {"next": {"href": f"/rows?from={p.end}"}} if p.more else {},
        },
        "_embedded.rows",
    ),
    "list of links": Style(
        {},
        offset("from"),
        lambda p: {
            "entry": p.rows,
            "link": [{"relation": "next", "url": p.link(**{"from": p.end})}] * p.more,
        },
        "entry",
    ),
    "odata": Style(
        {"$top": INT, "$skip": INT},
        offset("$skip"),
        lambda p: {"value": p.rows} | p.header("@odata.nextLink", p.link(**{"$skip": p.end})),
        "value",
    ),
    "page token": Style(
        {"pageToken": TEXT, "pageSize": INT},
        token("pageToken"),
        lambda p: {"things": p.rows} | p.header("nextPageToken", p.token),
        "things",
    ),
    "nested cursor": Style(
        {"cursor": TEXT},
        token("cursor"),
        lambda p: {"ok": True, "members": p.rows, "response_metadata": {"next_cursor": p.token or ""}},
        "members",
    ),
    "continue": Style(
        {"continue": TEXT, "limit": INT},
        token("continue"),
        lambda p: {"kind": "List", "metadata": {"continue": p.token or ""}, "items": p.rows},
        "items",
    ),
    "end cursor and a flag": Style(
        {"after": TEXT, "first": INT},
        token("after"),
        lambda p: {"nodes": p.rows, "pageInfo": {"hasNextPage": p.more, "endCursor": f"t/{p.end}+="}},
        "nodes",
    ),
    "token named offset": Style(
        {"offset": TEXT, "pageSize": INT},
        token("offset"),
        lambda p: {"records": p.rows} | p.header("offset", p.token),
        "records",
    ),
    "has_more and the last id": Style(
        {"starting_after": TEXT, "ending_before": TEXT, "limit": INT},
        offset("starting_after"),
        lambda p: {"object": "list", "data": p.rows, "has_more": p.more},
        "data",
    ),
    "last id alone": Style({"since_id": INT}, offset("since_id"), lambda p: p.rows),
    "offset and a total": Style(
        OFFSET, offset("offset"), lambda p: {"dags": p.rows, "total_entries": p.total}, "dags"
    ),
    "offset and a total in a header": Style(
        OFFSET, offset("offset"), lambda p: (p.rows, {"X-Total-Count": p.total})
    ),
    "first and max": Style({"first": INT, "max": INT}, offset("first"), lambda p: p.rows),
    "start, beside another list": Style(
        {"start": INT, "limit": INT},
        offset("start"),
        lambda p: {"tags": [*"abcdefghij"], "messages": p.rows},
        "messages",
    ),
    "offset alone": Style(OFFSET, offset("offset"), lambda p: p.rows),
    "offset and null for no records": Style(
        OFFSET, offset("offset"), lambda p: {"rows": p.rows or None}, "rows"
    ),
    "number alone": Style(PAGED, numbered(), lambda p: p.rows),
    "number from 0, unsaid": Style(PAGED, numbered(first=0), lambda p: p.rows),
    "number and a count of pages": Style(
        PAGED, numbered(), lambda p: {"page": p.number, "results": p.rows, "total_pages": p.pages}, "results"
    ),
    "number from 0 and a last flag": Style(
        {"page": INT, "size": INT},
        numbered(first=0),
        lambda p: {"content": p.rows, "number": p.number - 1, "last": not p.more, "totalElements": p.total},
        "content",
    ),
    "count of this page only": Style(
        OFFSET, offset("offset"), lambda p: {"count": len(p.rows), "items": p.rows}, "items"
    ),
    "cursor in a body": Style(
        {"start_cursor": TEXT, "page_size": INT},
        token("start_cursor"),
        lambda p: {"results": p.rows, "next_cursor": p.token, "has_more": p.more},
        "results",
        in_body=True,
    ),
    "offset nested in a body": Style(
        {"pagination": {"type": "object", "properties": OFFSET}},
        lambda given, size: given.get("pagination", {}).get("offset", 0),
        lambda p: {"hits": {"total": {"value": p.total}, "hits": p.rows}},
        "hits.hits",
        in_body=True,
    ),
}


def serve(server, style, everything, cap=CAP):
    def reply(request):
        given = (request.json if request.body else {}) | {k: v[0] for k, v in request.query.items()}
        size = min(int(given.get("limit", cap)), cap)
        answer = style.answer(Page(everything, style.where(given, size), size, f"{server.url}/rows"))
        body, headers = answer if isinstance(answer, tuple) else (answer, {})
        return Reply(json=body, headers=headers)

    server.reply(reply, path="/rows")


def records_in(style, data):
    for step in filter(None, style.inside.split(".")):
        data = data[step]
    return data or []


async def client_for(folder, server, parameters, text="", *, in_body=False, schema=None):
    """A client whose route `api.rows` takes these parameters."""
    content = {"content": {"application/json": {"schema": schema}}} if schema else {}
    operation = {"operationId": "rows", "responses": {"200": {"description": "Rows"} | content}}
    if in_body:
        body = {"type": "object", "properties": parameters}
        operation["requestBody"] = {"content": {"application/json": {"schema": body}}}
        text += '\n[routes."api.*"]\nread_only = true'
    else:
        operation["parameters"] = [{"name": n, "in": "query", "schema": s} for n, s in parameters.items()]
    paths = {"/rows": {"post" if in_body else "get": operation}}
    document = {
        "openapi": "3.0.3",
        "info": {"title": "Rows"},
        "servers": [{"url": server.url}],
        "paths": paths,
    }
    (folder / "api.json").write_text(json.dumps(document))
    registry = InMemoryRegistry()
    registry.update_many((await load_tools(str(folder / "api.json"), name="api")).tools)
    return LocalClient(registry, configured(folder, text))
