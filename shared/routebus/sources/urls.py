"""Addresses, with whatever may be secret taken out."""

from urllib.parse import urlsplit

from routebus.base.errors import SchemaSourceError


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def origin(url: str) -> tuple[str, str, int]:
    try:
        parts = urlsplit(url)
        if parts.hostname and is_url(url):
            return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        pass
    # The text is not repeated: in a malformed URL, nothing tells which part is a password.
    raise SchemaSourceError(
        "a URL must look like https://host:port/path, with any password in it percent-encoded"
    )


def public(url: str) -> str:
    """Without user, password, query and fragment."""
    origin(url)
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def base_address(url: str, warnings: list[str]) -> str:
    address = public(url.strip()).rstrip("/")
    if "?" in url or "@" in urlsplit(url).netloc:
        warnings.append(
            f"the base URL is stored as {address}, without its user, password or query; "
            "give secrets under `credentials` or `headers` in routebus.toml"
        )
    return address
