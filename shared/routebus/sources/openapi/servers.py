"""Where a document says that its operations are served."""

import re
from urllib.parse import urljoin, urlsplit

from routebus.base.errors import SchemaSourceError
from routebus.sources.imported import mapping, sequence, text
from routebus.sources.urls import is_url, public
from routebus_contracts.base import Json


def server_of(document: Json, operation: Json, location: str) -> str | None:
    """An absolute URL, or None where a document on disk gives only a relative one."""
    try:
        url = _swagger(document, location) if "swagger" in document else _openapi(document, operation)
        url = urljoin(location, url) if is_url(location) else url
        return None if "{" in url else public(url).rstrip("/")
    except (SchemaSourceError, ValueError):
        return None


def _swagger(document: Json, location: str) -> str:
    fetched = urlsplit(location if is_url(location) else "")
    host = text(document.get("host")) or fetched.netloc
    offered = [scheme for scheme in ("https", "http") if scheme in sequence(document.get("schemes"))]
    same_server = host == fetched.netloc and (fetched.scheme in offered or not document.get("host"))
    scheme = fetched.scheme if same_server else offered[0] if offered else fetched.scheme or "https"
    return f"{scheme}://{host}/{text(document.get('basePath')).lstrip('/')}"


def _openapi(document: Json, operation: Json) -> str:
    listed = sequence(operation.get("servers")) or sequence(document.get("servers"))
    server = mapping(listed[0]) if listed else {}
    defaults = {name: mapping(v).get("default") for name, v in mapping(server.get("variables")).items()}
    return re.sub(
        r"\{([^{}]*)\}",
        lambda match: match[0] if defaults.get(match[1]) is None else text(defaults[match[1]]),
        text(server.get("url")) or "/",
    )
