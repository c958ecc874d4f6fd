"""A model server's address."""

from urllib.parse import urlsplit

from routebus.base.errors import ConfigError


def server_url(url: str) -> str:
    """Error messages quote this URL, so it may hold no secret."""
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ConfigError("a model server's URL must look like http://HOST:PORT or https://HOST")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ConfigError("a model server's URL cannot hold credentials or a query; use api_key")
    return parts.geturl().rstrip("/")
