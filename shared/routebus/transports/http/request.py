"""Turning a call's arguments into an HTTP request. No I/O, and no credentials yet."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from routebus.base import tracing
from routebus.catalog.routes import Route
from routebus.transports.call import ArgumentError, CallError
from routebus.transports.http.bodies import FORM, form_fields, members, write_body
from routebus.transports.http.paths import fill_path
from routebus.transports.http.styles import (
    Omissions,
    Pairs,
    Values,
    as_json,
    as_text,
    escape,
    essence,
    form_pairs,
    header_text,
    is_json,
    wire_name,
)
from routebus_contracts.specs import ParameterSpec

MAX_URL_CHARACTERS = 65_000
TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
# These frame the request, or send it to another host, path or method than policy saw.
_RESERVED_HEADERS = re.compile(
    "host|content-length|transfer-encoding|connection|upgrade|te|trailer|expect|keep-alive|proxy-.*"
    "|x-(http-)?method(-override)?|x-(original|rewrite)-url|x-forwarded-host"
)


@dataclass(slots=True)
class RequestDraft:
    """Pairs are escaped already, and header names are in lower case."""

    method: str
    url: str
    query: Pairs = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    cookies: Pairs = field(default_factory=list)
    body: bytes | None = None
    warnings: list[str] = field(default_factory=list)


def split_url(url: str) -> tuple[str, Pairs]:
    if "?" not in url:
        return url.partition("#")[0], []
    pairs = parse_qsl(urlsplit(url).query, keep_blank_values=True)
    return re.split("[?#]", url)[0], [(escape(name), escape(value)) for name, value in pairs]


def _escape_cookie(text: str) -> str:
    return quote(text, safe="!#$&'()*+/:<=>?@[]^`{|}")


def _placed(route: Route, arguments: dict[str, Any]) -> dict[str, Values]:
    places: dict[str, Values] = {place: [] for place in ("path", "query", "header", "cookie", "body")}
    endpoint = route.endpoint
    in_body = {wire_name(p) for p in route.parameters.values() if p.location == "body"}
    for name, value in arguments.items():
        if (parameter := route.parameters.get(name)) is None:
            if not name or name in in_body or route.input_schema["additionalProperties"] is False:
                raise ArgumentError(name, f"{route.id} has no place for it")
            others = route.input_schema["additionalProperties"]
            parameter = ParameterSpec(name=name, location="body", json_schema={"allOf": [others]})
        place: str = parameter.location.removesuffix("_root")
        if place == "argument":
            bodiless = str(endpoint.method).upper() in ("GET", "HEAD", "DELETE")
            in_path = f"{{{wire_name(parameter)}}}" in str(endpoint.path)
            place = "path" if in_path else "query" if bodiless else "body"
        places[place].append((parameter, value))
    return places


def _own_pairs(route: Route, parameter: ParameterSpec, value: Any, omissions: Omissions) -> Pairs:
    if parameter.style == "querystring":
        encoding = route.endpoint.execution_metadata.get("query_encoding", {})
        return form_fields(route, members(route, parameter, value, encoding), omissions, escape)
    if parameter.style != "cookie":
        return form_pairs(parameter, value, _escape_cookie if parameter.location == "cookie" else escape)
    pairs = form_pairs(parameter, value, str)
    if not all(TOKEN.fullmatch(name) and ";" not in text and text.isprintable() for name, text in pairs):
        raise ArgumentError(parameter.name, "its style escapes nothing, and a cookie cannot hold this text")
    return pairs


def _query_text(values: Values) -> str:
    """Takes out a parameter that is the whole query string and no form, and gives its text."""
    for index, (parameter, value) in enumerate(values):
        is_form = essence(parameter.content_type) == FORM
        if (
            parameter.style == "querystring"
            and value is not None
            and not (is_form and isinstance(value, dict))
        ):
            del values[index]
            text = as_json(value) if is_json(parameter.content_type) else as_text(parameter, value)
            return "?" + quote(text, safe="=&%+" if is_form else "")
    return ""


def _pairs(route: Route, values: Values, fixed: Pairs, omissions: Omissions) -> Pairs:
    """An object's keys become names, so they could stand in for a parameter that policy has a rule on."""
    pairs = list(fixed)
    for parameter, value in omissions.applied(values):
        own = (
            _own_pairs(route, parameter, value, omissions)
            if value or parameter.style != "querystring"
            else []
        )
        if isinstance(value, dict):
            others = (p for p in route.parameters.values() if p.location == parameter.location)
            taken = {escape(wire_name(p)) for p in others if p is not parameter} | dict(fixed).keys()
            if any(name in taken or "=" in name for name, _ in own):
                raise ArgumentError(parameter.name, "one of its keys would stand for another parameter")
        pairs += own
    return pairs


def _header(parameter: ParameterSpec, value: Any) -> tuple[str, str]:
    name, text = wire_name(parameter).lower(), header_text(parameter, value)
    if not TOKEN.fullmatch(name) or _RESERVED_HEADERS.fullmatch(name):
        raise ArgumentError(parameter.name, "an argument may not set that header")
    if CONTROL.search(text) or text != text.strip(" \t"):
        raise ArgumentError(parameter.name, "a header cannot hold control characters or outer spaces")
    return name, text


def draft_request(route: Route, arguments: dict[str, Any], base_url: str) -> RequestDraft:
    endpoint = route.endpoint
    method = (endpoint.method or "").upper()
    if not TOKEN.fullmatch(method) or method in ("CONNECT", "TRACE") or endpoint.path is None:
        raise CallError("bad_spec", f"{route.id} has no HTTP method and path that can be called")
    places = _placed(route, arguments)
    base, fixed = split_url(base_url)
    fixed += split_url(endpoint.path.partition("#")[0])[1]
    draft = RequestDraft(
        method, base.rstrip("/") + fill_path(route, places["path"]) + _query_text(places["query"])
    )
    omissions = Omissions(bool(endpoint.destructive), draft.warnings)
    draft.query = _pairs(route, places["query"], fixed, omissions)
    draft.cookies = _pairs(route, places["cookie"], [], omissions)
    if len(draft.url) + sum(len(name) + len(text) + 2 for name, text in draft.query) > MAX_URL_CHARACTERS:
        raise CallError("too_large", f"the URL would be over the limit of {MAX_URL_CHARACTERS} characters")
    if parent := tracing.outgoing_headers().get("traceparent"):
        draft.headers.setdefault("traceparent", parent)
    draft.headers["accept"] = f"{endpoint.execution_metadata.get('accept') or 'application/json'}, */*;q=0.1"
    if body := write_body(route, places["body"], omissions):
        draft.body, draft.headers["content-type"] = body
    if CONTROL.search("".join(draft.headers.values())):
        raise CallError("bad_spec", f"a registered media type of {route.id} holds a control character")
    for parameter, value in omissions.applied(places["header"]):
        name, text = _header(parameter, value)
        if name == "content-type" and "boundary=" in draft.headers.get(name, ""):
            raise ArgumentError(parameter.name, "a multipart body sets its own Content-Type; leave it out")
        draft.headers[name] = text
    return draft
