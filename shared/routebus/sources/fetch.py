"""Reading a document's bytes from a file or a URL."""

import base64
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from routebus.base.errors import SchemaSourceError, TooLargeError
from routebus.config.tools import ToolConfig
from routebus.sources.limits import MAX_BYTES, MAX_REDIRECTS
from routebus.sources.urls import origin, public
from routebus.transports.secrecy import Secrets, filter_library_logs

if TYPE_CHECKING:
    import httpx2


class _RefusedError(SchemaSourceError):
    """The server may answer to other credentials."""


class Fetcher:
    """Reads the documents of one import, which share one allowance of bytes and of time."""

    def __init__(self, config: ToolConfig | None = None) -> None:
        self._config = config
        self._secrets = Secrets()
        self._left = MAX_BYTES
        self._seconds = config.timeout if config else 30.0
        self._deadline = time.monotonic() + self._seconds

    def _spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise TooLargeError(f"it is larger than {MAX_BYTES >> 20} MiB; split it")

    def read(self, path: Path) -> bytes:
        try:
            with path.open("rb") as file:
                data = file.read(self._left + 1)
        except (OSError, ValueError) as error:
            raise SchemaSourceError(f"cannot read it: {getattr(error, 'strerror', error)}") from None
        self._spend(len(data))
        return data

    def download(self, url: str) -> tuple[bytes, str]:
        """The body, and the address that it came from after redirects."""
        import httpx2

        from routebus.transports.http.connections import tls_failure

        filter_library_logs()
        refusal = None
        try:
            with self._secrets.guarding_logs():
                for headers in self._credentials(url):
                    try:
                        return self._follow(url, headers)
                    except _RefusedError as error:
                        refusal = refusal or error
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            if failure := tls_failure(error):
                raise SchemaSourceError(f"TLS with its server failed: {failure}") from None
            # A library's message may quote the URL or a header.
            raise SchemaSourceError(
                f"cannot fetch it ({type(error).__name__}); check the address and that the server is up"
            ) from None
        raise SchemaSourceError(
            f"{refusal}; if it needs credentials, declare the tool in routebus.toml with `headers` "
            "and a `base_url` on the same host and port, or import a saved copy"
        )

    def _credentials(self, url: str) -> Iterator[dict[str, str]]:
        """Headers to try. The document that says where a credential goes is the one being fetched."""
        yield {}
        config, reveal = self._config, self._secrets.reveal
        if not (config and config.base_url and origin(config.base_url) == origin(url)):
            return
        headers = config.plain_headers | {
            name: self._secrets.value_of(setting) for name, setting in config.headers.items()
        }
        if headers:
            yield headers
        if any(name.lower() == "authorization" for name in headers):
            return
        for secret in (reveal(ref) for ref in config.credentials.values() if isinstance(ref, str)):
            if ":" in secret:
                yield headers | {"Authorization": f"Basic {base64.b64encode(secret.encode()).decode()}"}
            yield headers | {"Authorization": secret if " " in secret else f"Bearer {secret}"}

    def _follow(self, url: str, headers: dict[str, str]) -> tuple[bytes, str]:
        import httpx2

        home = origin(url)
        for _ in range(MAX_REDIRECTS + 1):
            # The library logs each URL that it requests.
            sent = httpx2.URL(url)
            self._secrets.add(sent.query.decode())
            self._secrets.add(sent.userinfo.decode())
            own = headers if origin(url) == home else None
            with self._client(sent) as client, client.stream("GET", url, headers=own) as response:
                if response.has_redirect_location:
                    url = urljoin(url, response.headers["location"])
                    continue
                if not response.is_success:
                    kind = _RefusedError if response.is_client_error else SchemaSourceError
                    raise kind(f"the server answered {response.status_code}")
                body = self._body(response)
                if body.lstrip().startswith(b"<"):
                    raise _RefusedError("the server answered with a web page, not JSON or YAML")
                return body, public(url)
        raise _RefusedError(f"the server redirected more than {MAX_REDIRECTS} times")

    def _client(self, url: "httpx2.URL") -> "httpx2.Client":
        """With the proxy and the TLS settings that a call on the tool would use."""
        import httpx2

        from routebus.transports.http.connections import proxy_for, tls_context

        way = httpx2.HTTPTransport(verify=tls_context(self._config), proxy=proxy_for(url))
        return httpx2.Client(timeout=self._seconds, transport=way, trust_env=False)

    def _body(self, response: "httpx2.Response") -> bytes:
        chunks = []
        for chunk in response.iter_bytes():
            self._spend(len(chunk))
            if time.monotonic() > self._deadline:
                raise SchemaSourceError(f"fetching took over {self._seconds:g} s; import a saved copy")
            chunks.append(chunk)
        return b"".join(chunks)
