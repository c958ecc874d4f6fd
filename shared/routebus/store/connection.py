"""Connecting to NATS with the settings that keep a client honest."""

import asyncio
import os
import re
import ssl
from typing import Any
from urllib.parse import unquote, urlsplit

import nats.errors
from nats.aio.client import Client

from routebus.base.errors import ConfigError, UnavailableError
from routebus.base.logs import log
from routebus.store.logins import own_login, read_login
from routebus.store.refusals import GuardedClient

DEFAULT_SERVER = "nats://127.0.0.1:4222"

OLDEST_SERVER = (2, 14)
"""From this release on, a cluster's leader alone decides whether a write-once key is taken."""


def require_current(version: tuple[int, ...], where: str) -> None:
    if version[:2] < OLDEST_SERVER:
        found, needed = (".".join(map(str, numbers)) for numbers in (version, OLDEST_SERVER))
        raise ConfigError(
            f"{where} is nats-server {found}, which can lose a claim; Routebus needs {needed} or newer "
            "(`make nats` fetches one, or see https://nats.io/download/)"
        )


def server_version(nc: Client) -> tuple[int, ...]:
    version = nc.connected_server_version
    return version.major, version.minor, version.patch


def shown(url: str) -> str:
    """The URL without its credentials."""
    return re.sub(r"(^|,)(\s*\w+://)?[^,]*@", r"\1\2", url)


def servers(url: str) -> list[str]:
    """One URL, a cluster's separated by commas, or `file:PATH` for a file that holds them."""
    if login := read_login(url):
        url = login.url
    found = [part if "://" in part else f"nats://{part}" for part in map(str.strip, url.split(","))]
    for server in found:
        try:
            parts = urlsplit(server)
            usable = parts.scheme in ("nats", "tls") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise ConfigError(f"{shown(server)!r} is not a NATS address such as {DEFAULT_SERVER}")
    return [server if urlsplit(server).port else f"{server.rstrip('/')}:4222" for server in found]


def user_of(url: str) -> str | None:
    parts = urlsplit(servers(url)[0])
    return unquote(parts.username) if parts.username and parts.password else None


def options(url: str) -> dict[str, Any]:
    """Keyword arguments that nats-py and FastStream both take."""
    user = user_of(url)
    return {
        "connect_timeout": 2,
        "max_reconnect_attempts": -1,
        "reconnect_time_wait": 0.25,
        "ping_interval": 10,
        # Without a buffer, a publish that failed while disconnected is not sent later on reconnect.
        "pending_size": 0,
        "inbox_prefix": f"_INBOX.{user}" if user else "_INBOX",
    }


def tls_context(url: str) -> ssl.SSLContext | None:
    """Trust the certificate authority that `ROUTEBUS_TLS_CA` names, else the one in the user's file."""
    named, login = os.environ.get("ROUTEBUS_TLS_CA"), read_login(url)
    try:
        if named:
            return ssl.create_default_context(cafile=named)
        return ssl.create_default_context(cadata=login.authority) if login and login.authority else None
    except (OSError, TypeError) as error:
        where = f"ROUTEBUS_TLS_CA ({named})" if named else f"the certificate in {url}"
        raise ConfigError(f"cannot read {where}: {error}") from None


def _while_ours(url: str) -> dict[str, Any]:
    """Once `up` has stopped, another account can take its port: reconnecting must not log in there."""

    def secret() -> str:
        if not own_login(url):
            raise ConnectionRefusedError("`routebus up` is not running")
        return urlsplit(servers(url)[0]).password or ""

    return {"user": user_of(url), "password": secret} if own_login(url) else {}


async def connect(url: str) -> Client:
    """Fail at once if no server answers; once connected, reconnect for ever."""
    user, addresses = user_of(url), servers(url)
    nc = GuardedClient(user)
    failures: list[Exception] = []
    gave_up: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def on_error(error: Exception) -> None:
        if gave_up.done():
            log.debug("bus.error", error=str(error))
            nc.notice(error)
            return
        failures.append(error)
        if len(failures) >= len(addresses):
            gave_up.set_result(None)

    attempt = asyncio.ensure_future(
        nc.connect(addresses, error_cb=on_error, tls=tls_context(url), **options(url), **_while_ours(url))
    )
    try:
        await asyncio.wait([attempt, gave_up], return_when=asyncio.FIRST_COMPLETED)
    finally:
        gave_up.cancel()
        attempt.cancel()
    (outcome,) = await asyncio.gather(attempt, return_exceptions=True)
    if outcome is None:
        return nc
    cause = failures[-1] if failures else outcome
    where = shown(",".join(addresses))
    if isinstance(cause, ssl.SSLCertVerificationError):
        raise UnavailableError(
            f"the certificate of NATS at {where} is not trusted ({cause.verify_message}); "
            "use a current file from `routebus nats-config`, or name its authority in ROUTEBUS_TLS_CA"
        )
    if "authorization violation" in str(cause).lower():
        why = f"does not accept the user {user} with this secret" if user else "needs a user"
        raise UnavailableError(
            f"NATS at {where} {why}; "
            "set ROUTEBUS_SERVER to file:PATH, with a current file from `routebus nats-config`"
        )
    if isinstance(cause, nats.errors.Error | ssl.SSLError) and not isinstance(cause, TimeoutError):
        raise UnavailableError(f"NATS at {where} refused the connection: {cause}")
    raise UnavailableError(
        f"no NATS server answers at {where}; start one with `routebus up`, "
        "name another with --server, or work without one with --db or --catalog"
    )


async def disconnect(nc: Client) -> None:
    """Close, whether or not the server is still there."""
    # On a broken socket nats-py raises what the event loop does, or the cancellation of its own task.
    await asyncio.gather(nc.close(), return_exceptions=True)


async def settle(nc: Client) -> None:
    """Wait until the server has all that was sent. One flush can overtake a buffered command."""
    await nc.flush()
    await nc.flush()
