"""Access tokens from the OAuth2 client-credentials grant."""

import asyncio
import base64
import time
from urllib.parse import quote_plus

import httpx2
import msgspec

from routebus.config.tools import OAuth2
from routebus.transports.call import CallError
from routebus.transports.http.connections import Connections, read_up_to
from routebus.transports.secrecy import Secrets

_MAX_ANSWER_BYTES = 2**20
_ASSUMED_SECONDS = 3600.0


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float | None = None


def basic(pair: str, secrets: Secrets) -> str:
    secrets.add(pair)
    return "Basic " + base64.b64encode(pair.encode()).decode()


class TokenSource:
    """Keeps one token, and renews it shortly before it ends. Concurrent calls share one request."""

    def __init__(
        self, config: OAuth2, connections: Connections, secrets: Secrets, resource: str = ""
    ) -> None:
        self._config, self._connections, self._secrets = config, connections, secrets
        self._resource = resource if config.resource is None else config.resource
        self._lock = asyncio.Lock()
        self._token, self._renew_at = "", 0.0

    async def token(self) -> str:
        async with self._lock:
            if time.monotonic() >= self._renew_at:
                asked = time.monotonic()
                grant = await self._fetch()
                life = _ASSUMED_SECONDS if grant.expires_in is None else grant.expires_in
                self._token, self._renew_at = grant.access_token, asked + life - min(60, life / 5)
        self._secrets.add(self._token)
        return self._token

    def reject(self, authorization: str) -> None:
        """Forget the token, if it is the one that a tool has just refused."""
        if authorization.endswith(self._token):
            self._renew_at = 0.0

    def _request(self) -> httpx2.Request:
        config, secret = self._config, self._secrets.reveal(self._config.client_secret)
        form = {"grant_type": "client_credentials", "scope": " ".join(config.scopes)}
        form |= {"audience": config.audience or "", "resource": self._resource}
        headers = {"accept": "application/json"}
        if config.client_auth == "basic":
            pair = f"{quote_plus(config.client_id)}:{quote_plus(secret)}"
            headers["authorization"] = basic(pair, self._secrets)
        else:
            form |= {"client_id": config.client_id, "client_secret": secret}
        data = {name: value for name, value in form.items() if value}
        return httpx2.Request("POST", config.token_url, data=data, headers=headers)

    async def _fetch(self) -> _Grant:
        async with self._connections.exchange(self._request(), None) as response:
            content = await read_up_to(response, _MAX_ANSWER_BYTES)
        try:
            if response.is_success:
                return msgspec.json.decode(content, type=_Grant, strict=False)
            reason = f" ({msgspec.json.decode(content, type=dict).get('error', 'no reason given')})"
        except (ValueError, RecursionError):
            reason = ""
        raise CallError(
            "credentials",
            f"the OAuth2 server answered {response.status_code}{reason} and gave no access token; "
            "check token_url, client_id, client_secret and client_auth",
            unwell=response.is_server_error,
            retry_after=0 if response.is_server_error else None,
        )
