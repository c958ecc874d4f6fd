"""Writing a request's body in the media type that its endpoint takes."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote_plus

import httpx2

from routebus.catalog.routes import Route
from routebus.catalog.schemas import resolve
from routebus.transports.binary import OCTETS, to_binary
from routebus.transports.call import ArgumentError
from routebus.transports.http.styles import Escape, as_json, as_text, essence, form_pairs, is_json, wire_name
from routebus_contracts.jsontext import to_json, to_json_lines
from routebus_contracts.specs import ParameterSpec

Values = list[tuple[ParameterSpec, Any]]
Part = tuple[str, tuple[str | None, bytes, str | None]]

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
_JSON_LINES = ("ndjson", "jsonl", "jsonlines")


def write_body(route: Route, values: Values) -> tuple[bytes, str] | None:
    """The body and its Content-Type; None when the request has none."""
    facts = route.endpoint.execution_metadata
    media_type = str(facts.get("content_type") or "*/*")
    kind = essence(media_type)
    has_fields = kind == FORM or kind.startswith("multipart/")
    if whole := next((pair for pair in values if pair[0].location == "body_root"), None):
        if len(values) > 1:
            raise ArgumentError(whole[0].name, "it is the whole body, so no other argument can go there")
        if not (has_fields and isinstance(whole[1], dict)):
            return _whole(route, *whole, media_type)
        values = [(ParameterSpec(name=key or " ", location="body"), item) for key, item in whole[1].items()]
    elif not values and not facts.get("body_required"):
        return None
    if kind == FORM:
        pairs = (pair for parameter, value in values for pair in _fields(parameter, value, quote_plus))
        return "&".join(f"{name}={text}" for name, text in pairs).encode(), media_type
    if has_fields:
        return _multipart(route, values, kind)
    if not values and not (is_json(kind) or "*" in kind):
        return b"", media_type
    named = values[0][0] if values else ParameterSpec(name="body")
    return _structured(named, {wire_name(parameter): value for parameter, value in values}, media_type)


def _is_binary(route: Route, schema: Any, depth: int = 4) -> bool:
    found = resolve(schema, route.shared)
    if found.get("format") == "binary" or ("contentMediaType" in found and "contentEncoding" not in found):
        return True
    below = [found.get("items"), *found.get("anyOf", ()), *found.get("oneOf", ()), *found.get("allOf", ())]
    return depth > 0 and any(_is_binary(route, part, depth - 1) for part in below if part)


def _whole(route: Route, parameter: ParameterSpec, value: Any, media_type: str) -> tuple[bytes, str]:
    kind = essence(media_type)
    if kind.startswith("multipart/"):
        raise ArgumentError(parameter.name, "a multipart body is given as an object of its parts")
    if not isinstance(value, str):
        return _structured(parameter, value, media_type)
    textual = kind == "*/*" or kind == FORM or kind.startswith("text/") or kind.endswith(("xml", "yaml"))
    if _is_binary(route, parameter.json_schema) or not (textual or is_json(kind)):
        binary = to_binary(parameter.name, value)
        return binary.content, (binary.media_type or OCTETS) if "*" in kind else media_type
    if is_json(kind) or kind == "*/*":
        return _structured(parameter, value, media_type)
    kind = "text/plain" if "*" in kind else kind
    return value.encode(), kind if value.isascii() or kind == FORM else f"{kind}; charset=utf-8"


def _structured(parameter: ParameterSpec, value: Any, media_type: str) -> tuple[bytes, str]:
    kind = essence(media_type)
    if kind in ("*/*", "application/*", "application/*+json"):
        return to_json(value), JSON
    if kind.endswith(_JSON_LINES):
        return to_json_lines(value if isinstance(value, list) else [value]), media_type
    plain = kind == "text/plain" and isinstance(value, int | float)
    if is_json(kind) or kind.endswith("yaml") or plain:  # JSON is YAML
        return to_json(value), media_type
    raise ArgumentError(parameter.name, f"the endpoint takes {kind}, which must be given as one string")


def _styled(parameter: ParameterSpec) -> bool:
    return parameter.style is not None or parameter.explode is not None


def _items(parameter: ParameterSpec, value: Any) -> list[Any]:
    """Without a style, each item of a list is a field of its own, unless the field is declared as JSON."""
    if not isinstance(value, list | tuple) or is_json(parameter.content_type):
        return [value]
    if not value:
        raise ArgumentError(parameter.name, "a form has no way to write an empty list; leave it out")
    return list(value)


def _field_text(parameter: ParameterSpec, value: Any) -> tuple[str, str | None]:
    declared = essence(parameter.content_type)
    if isinstance(value, dict | list | tuple) or (is_json(declared) and not isinstance(value, str)):
        if declared and not is_json(declared):
            raise ArgumentError(parameter.name, f"it is sent as {declared}, so give it as one string")
        return as_json(value), declared or JSON
    return as_text(parameter, value), declared if declared and "*" not in declared else None


def _fields(parameter: ParameterSpec, value: Any, quoted: Escape) -> list[tuple[str, str]]:
    if _styled(parameter):
        return form_pairs(parameter, value, quoted)
    name = quoted(wire_name(parameter))
    return [(name, quoted(_field_text(parameter, item)[0])) for item in _items(parameter, value)]


def _parts(route: Route, parameter: ParameterSpec, value: Any) -> Iterator[Part]:
    name, binary = wire_name(parameter), _is_binary(route, parameter.json_schema)
    if _styled(parameter) and not binary:
        yield from ((key, (None, text.encode(), None)) for key, text in form_pairs(parameter, value, str))
        return
    for item in _items(parameter, value):
        if binary and isinstance(item, str):
            file, declared = to_binary(parameter.name, item), essence(parameter.content_type)
            media_type = file.media_type or (declared if declared and "*" not in declared else OCTETS)
            yield name, (file.filename or name, file.content, media_type)
        else:
            text, text_type = _field_text(parameter, item)
            yield name, (None, text.encode(), text_type)


def _multipart(route: Route, values: Values, kind: str) -> tuple[bytes, str]:
    parts = [part for parameter, value in values for part in _parts(route, parameter, value)]
    if not parts:
        return b"--empty--\r\n", f"{kind}; boundary=empty"
    encoded = httpx2.Request("POST", "/", files=parts)
    return encoded.read(), encoded.headers["Content-Type"].replace("multipart/form-data", kind)
