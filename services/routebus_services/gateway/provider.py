"""The company's identity provider: its metadata, its signing keys, and the tokens that they sign."""

import asyncio
import time
from contextlib import aclosing
from typing import Any, TypeVar
from urllib.parse import quote_plus, urlsplit

import httpx2
import jwt
import msgspec

from routebus.base.errors import RoutebusError, UnavailableError
from routebus.base.logs import log
from routebus.config.gateway import OidcConfig, is_protected
from routebus.config.secrets import reveal
from routebus.transports.call import CallError
from routebus.transports.http.connections import Connections, read_up_to
from routebus.transports.http.oauth import basic
from routebus.transports.secrecy import Secrets
from routebus_contracts.base import Json

T = TypeVar("T")

# No HS*, where whoever can check a token can also make one, and no "none".
_KEY_TYPES = {f"{family}{bits}": "RSA" for family in ("RS", "PS") for bits in (256, 384, 512)} | {
    **{f"ES{bits}": "EC" for bits in (256, 384, 512)},
    "EdDSA": "OKP",
}
_CLOCK_SKEW_SECONDS = 5
_FETCH_SECONDS = 5
_MAX_ANSWER_BYTES = 2**20
REFRESH_SECONDS = 300
"""A key that the provider has withdrawn is trusted this much longer."""
TRUST_SECONDS = 3_600
"""While the provider is down, its last keys serve for this long."""
PAUSE_SECONDS = 1
"""Anyone can send a token that names an unknown key, so the provider is asked no more often than this."""


class UnauthorizedError(RoutebusError):
    code = "unauthorized"


class Metadata(msgspec.Struct):
    issuer: str
    jwks_uri: str
    authorization_endpoint: str = ""
    token_endpoint: str = ""


class _KeySet(msgspec.Struct):
    keys: list[Json]


class _Grant(msgspec.Struct):
    access_token: str = ""
    error: str = "no reason given"


class Provider:
    """Nothing is fetched until it is needed, so the gateway starts while the provider is down."""

    def __init__(self, config: OidcConfig) -> None:
        self._config = config
        self._metadata: Metadata | None = None
        self._keys: list[tuple[Json, jwt.PyJWK]] = []
        self._lock = asyncio.Lock()
        self._fetched_at = self._tried_at = float("-inf")
        self._error = ""
        self._refreshing: asyncio.Task[None] | None = None

    async def metadata(self) -> Metadata:
        if not self._metadata:
            await self._refresh()
        if not self._metadata:
            raise self._unavailable()
        return self._metadata

    async def count_keys(self) -> int:
        await self._refresh()
        if self._error:
            raise self._unavailable()
        return len(self._keys)

    async def claims(self, token: str) -> Json:
        """The claims of a token whose signature, issuer, audience and times are right."""
        try:
            header = jwt.get_unverified_header(token)
        except jwt.PyJWTError:
            raise UnauthorizedError("this token is not one of the gateway's, nor a JWT") from None
        if not isinstance(algorithm := header.get("alg"), str) or algorithm not in _KEY_TYPES:
            raise UnauthorizedError("this token is not signed with a public-key algorithm")
        age = time.monotonic() - self._fetched_at
        if REFRESH_SECONDS < age <= TRUST_SECONDS and not (self._refreshing and not self._refreshing.done()):
            self._refreshing = asyncio.create_task(self._refresh())
        if age <= TRUST_SECONDS and (claims := self._verified(token, header)):
            return claims
        await self._refresh()
        if self._error:
            raise self._unavailable()
        if claims := self._verified(token, header):
            return claims
        raise UnauthorizedError("none of the identity provider's keys signed this token")

    def _verified(self, token: str, header: Json) -> Json | None:
        config, algorithm = self._config, header["alg"]
        for described, key in self._keys:
            if (
                header.get("kid") not in (None, key.key_id)
                or key.key_type != _KEY_TYPES[algorithm]
                or described.get("alg", algorithm) != algorithm
            ):
                continue
            try:
                return jwt.decode(
                    token,
                    key.key,
                    [algorithm],
                    {"require": ["exp", "iss", "aud"]},
                    audience=config.audience,
                    issuer=[config.issuer],
                    leeway=_CLOCK_SKEW_SECONDS,
                )
            except (jwt.InvalidSignatureError, jwt.InvalidKeyError):
                continue
            except jwt.ExpiredSignatureError:
                raise UnauthorizedError("this token has expired; sign in again") from None
            except jwt.InvalidAudienceError:
                raise UnauthorizedError(f"this token's audience is not {config.audience}") from None
            except jwt.InvalidIssuerError:
                raise UnauthorizedError(f"this token's issuer is not {config.issuer}") from None
            except jwt.PyJWTError as error:
                raise UnauthorizedError(f"this token is not valid: {error}") from None
        return None

    async def redeem(self, code: str, verifier: str, redirect_uri: str) -> str:
        """The access token for the code that a browser brought back from signing in."""
        config, headers = self._config, {"accept": "application/json"}
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        form |= {"client_id": config.client_id, "redirect_uri": redirect_uri, **self.resource}
        if config.client_secret:
            pair = f"{quote_plus(config.client_id)}:{quote_plus(reveal(config.client_secret))}"
            headers["authorization"] = basic(pair, Secrets())
        endpoint = (await self.metadata()).token_endpoint
        grant = await _fetch("POST", endpoint, _Grant, data=form, headers=headers)
        if not grant.access_token:
            raise UnauthorizedError(f"the identity provider refused the sign-in: {grant.error[:200]}")
        return grant.access_token

    @property
    def resource(self) -> dict[str, str]:
        """The parameter that asks for a token with our audience (RFC 8707), where that is a web address."""
        audience = self._config.audience
        return {"resource": audience} if audience.startswith(("https://", "http://")) else {}

    def _unavailable(self) -> UnavailableError:
        return UnavailableError(f"the identity provider cannot be asked: {self._error}")

    async def _refresh(self) -> None:
        """Return once a fetch that began after this call has ended. Waiters share one."""
        asked_at = time.monotonic()
        async with self._lock:
            if self._tried_at >= asked_at:
                return
            await asyncio.sleep(max(self._tried_at + PAUSE_SECONDS - time.monotonic(), 0))
            self._tried_at, self._error = time.monotonic(), "it has not answered"
            try:
                self._metadata = await self._discover()
                published = await _fetch("GET", self._metadata.jwks_uri, _KeySet)
            except UnavailableError as error:
                self._error = str(error)
                log.warning("oidc.unavailable", error=self._error)
                return
            self._keys = [(entry, key) for entry in published.keys if (key := _signing_key(entry))]
            self._fetched_at, self._error = self._tried_at, ""

    async def _discover(self) -> Metadata:
        issuer = self._config.issuer
        parts = urlsplit(issuer.rstrip("/"))
        try:
            found = await _fetch("GET", f"{parts.geturl()}/.well-known/openid-configuration", Metadata)
        except _UnreadableError:
            url = parts._replace(path=f"/.well-known/oauth-authorization-server{parts.path}").geturl()
            found = await _fetch("GET", url, Metadata)
        if found.issuer != issuer:
            raise UnavailableError(f"it calls itself {found.issuer[:200]}; set gateway.oidc.issuer to that")
        return found


def _signing_key(entry: Json) -> jwt.PyJWK | None:
    try:
        return jwt.PyJWK(entry) if entry.get("use", "sig") == "sig" else None
    except (jwt.PyJWTError, ValueError, TypeError):  # a kind that we do not know spoils no other
        return None


class _UnreadableError(UnavailableError):
    pass


async def _fetch(method: str, url: str, shape: type[T], **options: Any) -> T:
    if not is_protected(url):
        raise UnavailableError(f"its metadata names {url[:200]!r}, which is not an https:// address")
    try:
        async with (
            aclosing(Connections()) as connections,
            asyncio.timeout(_FETCH_SECONDS),
            connections.exchange(httpx2.Request(method, url, **options), None) as response,
        ):
            content = await read_up_to(response, _MAX_ANSWER_BYTES)
    except (CallError, httpx2.InvalidURL, TimeoutError) as error:
        raise UnavailableError(str(error) or f"{url} did not answer in time") from None
    try:
        return msgspec.json.decode(content, type=shape)
    except (ValueError, msgspec.MsgspecError, RecursionError):
        raise _UnreadableError(f"{url} answered {response.status_code}, not with the expected JSON") from None
