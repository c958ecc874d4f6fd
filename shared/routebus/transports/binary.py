"""Bytes inside JSON: a `data:` URL in Base64, whichever way they travel."""

import base64
import re
from typing import NamedTuple
from urllib.parse import unquote

from routebus.transports.call import ArgumentError

OCTETS = "application/octet-stream"
_MEDIA_TYPE = r"[A-Za-z0-9!#$&^_.+-]+/[A-Za-z0-9!#$&^_.+-]+"
_DATA_URL = re.compile(rf"data:({_MEDIA_TYPE})?((?:;[\w-]+=[^;,]*)*);base64,")


class Binary(NamedTuple):
    content: bytes
    media_type: str | None = None
    filename: str | None = None


def is_data_url(text: str) -> bool:
    return _DATA_URL.match(text) is not None


def to_binary(name: str, value: object) -> Binary:
    """Any string but a `data:` URL is the content itself, in UTF-8. It is never a file's name."""
    if not isinstance(value, str):
        raise ArgumentError(name, "give binary content as text, or as data:TYPE;base64,CONTENT")
    if not (match := _DATA_URL.match(value)):
        return Binary(value.encode())
    options = dict(option.split("=", 1) for option in match[2].split(";")[1:])
    try:
        content = base64.b64decode("".join(value[match.end() :].split()), validate=True)
    except ValueError:
        raise ArgumentError(name, "its data: URL does not hold valid Base64") from None
    return Binary(content, match[1], unquote(options.get("name", "")) or None)


def data_url(content: bytes, media_type: str = OCTETS) -> str:
    kind = media_type if re.fullmatch(_MEDIA_TYPE, media_type) else OCTETS
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
