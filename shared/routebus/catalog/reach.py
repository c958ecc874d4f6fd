"""Which tools an executor can call."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import urlsplit

from routebus_contracts.discovery import Reach
from routebus_contracts.specs import ToolSpec

LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PORTS = {"http": 80, "https": 443}


@lru_cache(maxsize=4096)
def origin(url: str) -> tuple[str, str, int] | None:
    """`(scheme, host, port)`; None unless it is an HTTP URL that every parser reads alike."""
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return None
    if parts.scheme not in _PORTS or not parts.hostname or port == 0 or not url.isprintable():
        return None
    if any(character in parts.netloc for character in "@\\% {}"):
        return None
    return parts.scheme, parts.hostname, port or _PORTS[parts.scheme]


def _split(pattern: str) -> tuple[str, str]:
    if pattern.startswith("["):
        host, _, port = pattern[1:].partition("]")
        return host, port.removeprefix(":") or "*"
    host, _, port = pattern.partition(":")
    return (host, port) if pattern.count(":") == 1 else (pattern, "*")


def host_allowed(url: str, allowed_hosts: Iterable[str]) -> bool:
    """Patterns are `host` or `host:port`, with `*` as a wildcard."""
    if (found := origin(url)) is None:
        return False
    patterns = (_split(pattern.lower()) for pattern in allowed_hosts)
    return any(fnmatchcase(found[1], host) and fnmatchcase(str(found[2]), port) for host, port in patterns)


def registered_url(tool: ToolSpec) -> str:
    """Where the registry says that an HTTP tool lives; empty for any other."""
    url = tool.execution_metadata.get("base_url")
    return url if isinstance(url, str) and tool.execution_metadata.get("transport") == "http" else ""


def covers(reach: Reach, tool: ToolSpec) -> bool:
    if tool.key in reach.tripped:
        return False
    return tool.key in reach.declared or host_allowed(registered_url(tool), reach.allowed_hosts)
