"""Where a document says that its operations are served."""

import re
from typing import Any
from urllib.parse import urljoin, urlsplit

from routebus.base.errors import SchemaSourceError
from routebus.catalog.reach import origin
from routebus.sources.imported import mapping, sequence, text
from routebus.sources.urls import is_url, public
from routebus_contracts.base import Json


def servers_of(document: Json, operation: Json, location: str) -> list[str]:
    """URLs, best first. One is only a path where a document on disk gives a relative one."""
    if "swagger" in document:
        urls = [_swagger(document, location)]
    else:
        urls = list(
            map(_filled, sequence(operation.get("servers")) or sequence(document.get("servers")) or [{}])
        )
    return [_absolute(url, location) for url in urls]


def _absolute(url: str, location: str) -> str:
    try:
        url = url if url.startswith("{") else urljoin(location if is_url(location) else "/", url)
        return (public(url) if origin(url) else re.sub(r"(?<=//)[^/]*@|[?#].*", "", url)).rstrip("/")
    except (SchemaSourceError, ValueError):
        return ""


def _swagger(document: Json, location: str) -> str:
    fetched = urlsplit(location if is_url(location) else "")
    host = text(document.get("host")) or fetched.netloc
    offered = [scheme for scheme in ("https", "http") if scheme in sequence(document.get("schemes"))]
    same_server = host == fetched.netloc and (fetched.scheme in offered or not document.get("host"))
    scheme = fetched.scheme if same_server else offered[0] if offered else fetched.scheme or "https"
    return (f"{scheme}://{host}" if host else "") + f"/{text(document.get('basePath')).lstrip('/')}"


def _filled(raw: Any) -> str:
    server = mapping(raw)
    defaults = {name: mapping(v).get("default") for name, v in mapping(server.get("variables")).items()}
    return re.sub(
        r"\{([^{}]*)\}",
        lambda match: match[0] if defaults.get(match[1]) is None else text(defaults[match[1]]),
        text(server.get("url")) or "/",
    )


def is_callable(server: str) -> bool:
    return origin(server) is not None and "{" not in server


def placed(servers: list[str], home: str) -> tuple[str, Json]:
    """For an operation: what goes between `home` and its path, or else the facts of its own server."""
    if home in servers:
        return "", {}
    host, base = _split(home)
    for own_host, path in map(_split, servers):
        if own_host in ("", host):
            if f"{path}/".startswith(f"{base}/"):
                return path.removeprefix(base), {}
            return "", {"server": path or "/", "in_place_of": base}
    return "", {"server": servers[0]}


def _split(server: str) -> tuple[str, str]:
    """All that precedes the path, which may hold variables, and the path."""
    host = re.match(r"([^/]*//)?[^/]*", server)
    return (host[0], server[host.end() :]) if host else ("", server)
