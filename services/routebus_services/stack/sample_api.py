"""The demo's one made-up tool: a lending library, whose list comes in pages and whose books go by number."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit

from routebus_contracts.base import Json

_PAGE = 25
_BOOKS = [
    {"id": n, "title": f"Almanac {1900 + n}", "shelf": "A", "borrowed": n % 3 == 0} for n in range(1, 70)
]
_BOOKS.append({"id": 70, "title": "Moby-Dick", "shelf": "M", "borrowed": False})


def _operation(name: str, summary: str, parameter: Json, answer: Json) -> Json:
    response = {"description": summary, "content": {"application/json": {"schema": answer}}}
    parameters = [parameter | {"schema": {"type": "integer"}}]
    return {
        "get": {
            "operationId": name,
            "summary": summary,
            "parameters": parameters,
            "responses": {"200": response},
        }
    }


def _document() -> Json:
    types = {"id": "integer", "title": "string", "shelf": "string", "borrowed": "boolean"}
    book = {"type": "object", "properties": {name: {"type": kind} for name, kind in types.items()}}
    page, number = {"name": "page", "in": "query"}, {"name": "id", "in": "path", "required": True}
    paths = {
        "/books": _operation("listBooks", "List books", page, {"type": "array", "items": book}),
        "/books/{id}": _operation("getBook", "Get a book", number, book),
    }
    return {"openapi": "3.0.3", "info": {"title": "Library", "version": "1"}, "paths": paths}


class _Library(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        start = (int(parse_qs(url.query).get("page", ["1"])[0]) - 1) * _PAGE
        answers: Json = {"/openapi.json": _document(), "/books": _BOOKS[start : start + _PAGE]}
        answers |= {f"/books/{book['id']}": book for book in _BOOKS}
        self.send_response(200 if url.path in answers else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answers.get(url.path)).encode())

    def log_message(self, *_: object) -> None:
        """The demo shows each call itself."""


@contextmanager
def library() -> Iterator[str]:
    """Its address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Library) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
