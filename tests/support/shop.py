"""A small HTTP API for tests that need a tool: its document, and a server that logs what reaches it."""

import json

from routebus.sources.load import load_tools
from tests.support.http import HttpServer, Reply

BIKE = {"id": 7, "name": "Tourer", "price": 900, "colour": "green", "weight": 12.5}

_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
_BIKE = {
    "type": "object",
    "properties": {
        "id": {"type": "integer"},
        "name": {"type": "string"},
        "price": {"type": "number"},
        "colour": {"type": "string"},
        "weight": {"type": "number"},
    },
}
_ORDER = {
    "type": "object",
    "required": ["item"],
    "properties": {
        "item": {"type": "string"},
        "amount": {"type": "integer"},
        "card": {"type": "string", "format": "password"},
    },
}


def _operation(name, summary, *, parameters=(), body=None, answer=None):
    content = {"content": {"application/json": {"schema": answer}}} if answer else {}
    operation = {"operationId": name, "summary": summary, "parameters": list(parameters)}
    if body:
        operation["requestBody"] = {"required": True, "content": {"application/json": {"schema": body}}}
    return operation | {"responses": {"200": {"description": "Done"} | content}}


def document(url="http://127.0.0.1:9"):
    return {
        "openapi": "3.0.3",
        "info": {"title": "Bike shop", "version": "1"},
        "servers": [{"url": url}],
        "paths": {
            "/bikes": {
                "get": _operation(
                    "listBikes", "List the bikes in stock", answer={"type": "array", "items": _BIKE}
                )
            },
            "/bikes/{id}": {
                "get": _operation("getBike", "Get one bike by its id", parameters=[_ID], answer=_BIKE),
                "delete": _operation("deleteBike", "Delete a bike", parameters=[_ID]),
            },
            "/orders": {"post": _operation("createOrder", "Create an order for an item", body=_ORDER)},
            "/search": {"post": _operation("searchManuals", "Search the repair manuals")},
        },
    }


class Shop(HttpServer):
    """Writes `shop.json` into `folder`."""

    def __init__(self, folder):
        super().__init__()
        self.file = folder / "shop.json"
        self.file.write_text(json.dumps(document(self.url)))
        self.reply(Reply(json=[BIKE]), path="/bikes").reply(Reply(json=BIKE), path="/bikes/7")
        self.reply(lambda request: Reply(json={"ordered": request.json["item"]}), path="/orders")

    async def tool(self, name="shop"):
        return (await load_tools(str(self.file), name=name)).tools[0]

    @property
    def orders(self):
        return [request.json for request in self.requests if request.path == "/orders"]
