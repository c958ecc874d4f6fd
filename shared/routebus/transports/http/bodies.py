"""Writing a request's body in the media type that its endpoint takes."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import quote_from_bytes, quote_plus

import httpx2

from routebus.catalog.files import allows_file, file_type, file_use
from routebus.catalog.routes import Route
from routebus.catalog.shapes import Shape, first
from routebus.transports.binary import OCTETS, is_data_url, to_binary
from routebus.transports.call import ArgumentError, CallError
from routebus.transports.http.styles import (
    Escape,
    Omissions,
    Pairs,
    Values,
    as_json,
    as_text,
    essence,
    form_pairs,
    is_json,
    wire_name,
)
from routebus_contracts.base import Json
from routebus_contracts.jsontext import from_json, to_json, to_json_lines
from routebus_contracts.specs import ParameterSpec

Part = tuple[str, tuple[str | None, bytes, str | None]]

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
_JSON_LINES = ("ndjson", "jsonl", "jsonlines")


def write_body(route: Route, values: Values, omissions: Omissions) -> tuple[bytes, str] | None:
    """The body and its Content-Type; None when the request has none."""
    facts = route.endpoint.execution_metadata
    media_type = str(facts.get("content_type") or "*/*")
    if upload := _as_upload(route, values):
        values, media_type = upload, MULTIPART
    kind = essence(media_type)
    has_fields = kind == FORM or kind.startswith("multipart/")
    if whole := next((pair for pair in values if pair[0].location == "body_root"), None):
        if len(values) > 1:
            raise ArgumentError(whole[0].name, "it is the whole body, so no other argument can go there")
        if whole[0].content_type or not (has_fields and isinstance(whole[1], dict)):
            return _whole(route, *whole, whole[0].content_type or media_type)
        values = members(route, *whole, facts.get("encoding", {}))
    elif not values and not _sent_when_empty(route, kind):
        return None
    if kind == FORM:
        pairs = form_fields(route, values, omissions, quote_plus)
        return "&".join(f"{name}={text}" for name, text in pairs).encode(), media_type
    if has_fields:
        return _multipart(route, omissions.applied(values), kind)
    if not values and not (is_json(kind) or "*" in kind):
        return b"", media_type
    named = values[0][0] if values else ParameterSpec(name="body")
    return _structured(named, {wire_name(parameter): value for parameter, value in values}, media_type)


def _sent_when_empty(route: Route, kind: str) -> bool:
    """Servers that take a body with only optional members often refuse a request without one."""
    endpoint = route.endpoint
    if endpoint.execution_metadata.get("body_required"):
        return True
    needs = endpoint.input_schema.get("dependentRequired", {})
    return (is_json(kind) or kind == FORM) and not (
        str(endpoint.method).upper() in ("GET", "HEAD")
        or endpoint.execution_metadata.get("never_empty")
        or any(name in needed for name, needed in needs.items())  # so a body's required members are marked
        or any(p.location == "body_root" and not p.content_type for p in endpoint.parameters)
    )


def _as_upload(route: Route, values: Values) -> Values | None:
    """The values as parts, if the endpoint also takes multipart and one of them needs it."""
    if not (upload := route.endpoint.execution_metadata.get("upload")):
        return None
    plain = {"style": None, "explode": None, "content_type": None}
    parts = [(p.model_copy(update=plain | upload["encoding"].get(wire_name(p), {})), v) for p, v in values]
    needing = (
        p
        for p, value in parts
        if wire_name(p) in upload["only"] or any(_is_file(route, p, item) for item in _listed(value))
    )
    if not (cause := next(needing, None)):
        return None
    for parameter, _ in values:
        if wire_name(parameter) in upload["never"]:
            raise ArgumentError(
                parameter.name, f"{cause.name} is sent as multipart, which has no place for it"
            )
    return parts


def members(route: Route, whole: ParameterSpec, value: Json, encoding: Json) -> Values:
    """An object that is a whole form, as that form's fields."""
    known = Shape([whole.json_schema], route.shared, variants=True).properties
    others = first("additionalProperties", whole.json_schema, route.shared)

    def field(name: str) -> ParameterSpec:
        schema = {"anyOf": known.get(name, [others or {}])}
        return ParameterSpec(name=name or " ", location="body", json_schema=schema, **encoding.get(name, {}))

    return [(field(name), item) for name, item in value.items()]


def _is_file(route: Route, parameter: ParameterSpec, value: Any) -> bool:
    use = file_use(parameter, route.shared) if isinstance(value, str) else "never"
    return use == "always" or (use != "never" and is_data_url(value))


def _whole(route: Route, parameter: ParameterSpec, value: Any, media_type: str) -> tuple[bytes, str]:
    kind = essence(media_type)
    if kind.startswith("multipart/"):
        raise ArgumentError(parameter.name, "a multipart body is given as an object of its parts")
    if not isinstance(value, str):
        return _structured(parameter, value, media_type)
    textual = kind == "*/*" or kind == FORM or kind.startswith("text/") or kind.endswith(("xml", "yaml"))
    binary_schema = file_use(parameter, route.shared) in ("always", "either") and _is_file(
        route, parameter, value
    )
    if binary_schema or not (textual or is_json(kind)):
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
    plain = kind == "text/plain" and isinstance(value, int | float | Decimal)
    if is_json(kind) or kind.endswith("yaml") or plain:  # JSON is YAML
        return to_json(value), media_type
    raise ArgumentError(parameter.name, f"the endpoint takes {kind}, which must be given as one string")


def _styled(parameter: ParameterSpec) -> bool:
    return parameter.style is not None or parameter.explode is not None


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _items(route: Route, parameter: ParameterSpec, value: Any) -> list[Any]:
    """Without a style, each item of a list is a field of its own, unless the field is declared as JSON."""
    as_one = is_json(parameter.content_type) and not route.endpoint.execution_metadata.get("part_per_item")
    return [value] if as_one else _listed(value)


def _is_json_text(route: Route, parameter: ParameterSpec, value: Any) -> bool:
    if isinstance(value, str) and is_json(file_type(parameter.json_schema, route.shared)):
        return True
    with suppress(ValueError, RecursionError):
        return isinstance(value, str) and isinstance(from_json(value), dict | list)
    return False


def _field_text(route: Route, parameter: ParameterSpec, value: Any) -> tuple[str, str | None]:
    """A field that is no file, and its media type."""
    offered = _offered(route, parameter)
    declared = next((kind for kind in offered if "*" not in kind), None)
    if isinstance(value, dict | list | tuple):
        structured = next((kind for kind in offered if is_json(kind) or kind.endswith("yaml")), None)
        if essence(declared) == FORM and isinstance(value, dict) and not structured:
            pairs = form_pairs(ParameterSpec(name=parameter.name), value, quote_plus)
            return "&".join(map("=".join, pairs)), declared
        if not structured and declared and essence(declared) != "text/plain":
            raise ArgumentError(parameter.name, f"it is sent as {declared}, so give it as one string")
        return as_json(value), structured or declared or JSON
    if is_json(declared) and not _is_json_text(route, parameter, value):
        return as_json(value), declared
    return as_text(parameter, value), declared


def _offered(route: Route, parameter: ParameterSpec) -> list[str]:
    declared = parameter.content_type or file_type(parameter.json_schema, route.shared)
    if not declared.isprintable():
        raise CallError("bad_spec", f"a registered media type of {route.id} holds a control character")
    return [kind.strip() for kind in declared.split(",") if kind.strip()]


def form_fields(route: Route, values: Values, omissions: Omissions, quoted: Escape) -> Pairs:
    pairs: Pairs = []
    for parameter, value in omissions.applied(values):
        if _styled(parameter):
            pairs += form_pairs(parameter, value, quoted)
            continue
        for item in _items(route, parameter, value):
            if file_use(parameter, route.shared) in ("always", "either") and _is_file(route, parameter, item):
                text = quote_from_bytes(to_binary(parameter.name, item).content, safe="")
            else:
                text = quoted(_field_text(route, parameter, item)[0])
            pairs.append((quoted(wire_name(parameter)), text))
    return pairs


def _file_part(route: Route, parameter: ParameterSpec, name: str, value: str) -> Part:
    """The caller's media type is kept where the document allows it."""
    file, offered = to_binary(parameter.name, value), _offered(route, parameter)
    kind = (file.media_type or "").lower()
    if not (kind and any(fnmatchcase(kind, essence(allowed)) for allowed in offered)):
        kind = next((allowed for allowed in offered if "*" not in allowed), kind or OCTETS)
    return name, (file.filename or name, file.content, kind)


def _parts(route: Route, parameter: ParameterSpec, value: Any) -> Iterator[Part]:
    name = wire_name(parameter)
    if _styled(parameter) and not any(_is_file(route, parameter, item) for item in _listed(value)):
        for key, text in form_pairs(parameter, value, str):
            if is_data_url(text) and allows_file(parameter.json_schema, route.shared):
                yield _file_part(route, parameter, key, text)
            else:
                yield key, (None, text.encode(), None)
        return
    for item in _items(route, parameter, value):
        if _is_file(route, parameter, item):
            yield _file_part(route, parameter, name, item)
        else:
            text, text_type = _field_text(route, parameter, item)
            yield name, (None, text.encode(), text_type)


def _multipart(route: Route, values: Values, kind: str) -> tuple[bytes, str]:
    parts = [part for parameter, value in values for part in _parts(route, parameter, value)]
    if not parts:
        return b"--empty--\r\n", f"{kind}; boundary=empty"
    encoded = httpx2.Request("POST", "/", files=parts)
    return encoded.read(), encoded.headers["Content-Type"].replace("multipart/form-data", kind)
