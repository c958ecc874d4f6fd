"""Reading a tool's HTTP response as JSON data, or as the error that it is."""

import asyncio
import time
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from routebus.catalog.routes import Route
from routebus.catalog.schemas import resolve
from routebus.transports.binary import data_url
from routebus.transports.call import MAX_RESPONSE_BYTES, Call, CallError, ResponseTooLargeError
from routebus.transports.http.connections import read_up_to
from routebus.transports.http.styles import essence, is_json
from routebus.transports.outcome import Outcome
from routebus.transports.secrecy import Secrets
from routebus_contracts.jsontext import from_json

_MAX_ERROR_BYTES = 2**20
_ERROR_BODY_SECONDS = 5
_WORTH_RETRYING = {408, 425, 429, 500, 502, 503, 504}
# Any other server error can come after the work, or from a proxy that has lost track of it.
_NEVER_BEGUN = {501, 505, 511}
_GAVE_UP = 499  # a proxy's own code, for a request that it cut short
_TEXTUAL = ("xml", "yaml", "json", "jsonl", "javascript", "urlencoded", "toml", "sql", "graphql")


def _expects_structure(route: Route) -> bool:
    schema = resolve(route.endpoint.output_schema, route.tool.schemas)
    return bool(schema) and schema.get("type") != "string"


def _decode(response: httpx2.Response, content: bytes, structured: bool, secrets: Secrets) -> Outcome:
    kind, size = essence(media_type := response.headers.get("content-type", "")), len(content)
    if not content:
        return Outcome("ok", "" if kind.startswith("text/plain") and not structured else None)
    warnings = []
    charset = (response.charset_encoding if ";" in media_type else None) or "utf-8"
    try:
        text = content.decode("utf-8-sig" if charset.lower() in ("utf-8", "utf8") else charset)
    except (ValueError, LookupError):
        text = None
    if is_json(kind) or ((structured or not kind) and text and text[:64].lstrip().startswith(("{", "["))):
        try:
            return Outcome("ok", from_json(text or content), size=size)
        except (ValueError, RecursionError):
            if is_json(kind):
                warnings.append("the response is not the JSON that it claims to be; it is passed on unparsed")
    if text is not None and (not kind or kind.startswith("text/") or kind.endswith(_TEXTUAL)):
        return Outcome("ok", text, warnings=warnings, size=size)
    raw = content.decode(errors="surrogateescape")
    if (clean := secrets.scrub(raw)) != raw:
        warnings.append("a credential was removed from the response")
    return Outcome("ok", data_url(clean.encode(errors="surrogateescape"), kind), None, warnings, size)


async def read_success(response: httpx2.Response, call: Call, secrets: Secrets) -> Outcome:
    call.succeeded = True
    stated = response.headers.get("content-length", "")
    if stated.isdecimal() and int(stated) > MAX_RESPONSE_BYTES and response.request.method != "HEAD":
        raise ResponseTooLargeError
    content = await read_up_to(response, MAX_RESPONSE_BYTES)
    if len(content) > MAX_RESPONSE_BYTES:
        raise ResponseTooLargeError
    if response.status_code == httpx2.codes.NO_CONTENT:
        return Outcome("ok")
    return _decode(response, content, _expects_structure(call.route), secrets)


def _retry_after(response: httpx2.Response) -> float:
    value = response.headers.get("retry-after", "").strip()
    try:
        seconds = (
            float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
        )
    except (ValueError, OverflowError):
        return 0.0
    return max(seconds, 0.0)


async def read_failure(response: httpx2.Response, secrets: Secrets, advice: str = "") -> CallError:
    status = response.status_code
    body: Any = None
    try:
        async with asyncio.timeout(_ERROR_BODY_SECONDS):
            content = await read_up_to(response, _MAX_ERROR_BYTES)
        body = _decode(response, content, True, secrets).data
    except (httpx2.TransportError, httpx2.DecodingError, TimeoutError):
        advice += "; its body could not be read"
    wait = _retry_after(response)
    if wait:
        advice += f"; it asks for a wait of {wait:.0f} s"
    return CallError(
        "tool_error",
        f"the tool answered {status} {httpx2.codes.get_reason_phrase(status)}".strip() + advice,
        status=status,
        body=body,
        answered=status < _GAVE_UP or status in _NEVER_BEGUN,
        unwell=response.is_server_error and status != httpx2.codes.NOT_IMPLEMENTED,
        retry_after=wait if status in _WORTH_RETRYING else None,
    )
