"""What a client needs to sign in: OAuth's resource metadata and challenges, and the console's code flow."""

from collections.abc import Awaitable, Callable
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from routebus.base.errors import InputError, RoutebusError
from routebus.config.gateway import GatewayConfig
from routebus_contracts import codec
from routebus_services.gateway.identity import Identities, ScopeError
from routebus_services.gateway.provider import UnauthorizedError
from routebus_services.gateway.responses import error_response, json_response

METADATA = "/.well-known/oauth-protected-resource"
_Text = Annotated[str, Meta(min_length=1, max_length=8_192)]


class _Code(Struct, forbid_unknown_fields=True):
    code: _Text
    verifier: _Text


def site_of(request: Request, config: GatewayConfig) -> str:
    """The address that the request was sent to. Behind a proxy, only the configuration knows its scheme."""
    host, public = request.headers["host"].lower(), config.public_url
    return public if public and urlsplit(public).netloc.lower() == host else f"{request.url.scheme}://{host}"


def challenge(request: Request, config: GatewayConfig, error: RoutebusError) -> dict[str, str]:
    """`WWW-Authenticate`, as RFC 6750 and RFC 9728 have it."""
    if not (config.oidc and isinstance(error, UnauthorizedError | ScopeError)):
        return {}
    sent_one = request.headers.get("authorization", "").lower().startswith("bearer ")
    parameters = {
        "error": "insufficient_scope" if isinstance(error, ScopeError) else sent_one and "invalid_token",
        "scope": " ".join(config.oidc.scopes),
        "resource_metadata": f"{site_of(request, config)}{METADATA}/mcp",
    }
    return {"WWW-Authenticate": "Bearer " + ", ".join(f'{k}="{v}"' for k, v in parameters.items() if v)}


def routes(config: GatewayConfig, identities: Identities) -> list[Route]:
    oidc, provider = config.oidc, identities.provider

    async def no_provider(_: Request) -> object:
        return None

    if not (oidc and provider):
        return [_route("GET", "/console/signin", no_provider)]

    async def metadata(request: Request) -> object:
        return {
            "resource": provider.resource.get("resource") or f"{site_of(request, config)}/mcp",
            "resource_name": "Routebus",
            "authorization_servers": [oidc.issuer],
            "bearer_methods_supported": ["header"],
        } | ({"scopes_supported": oidc.scopes} if oidc.scopes else {})

    async def begin(request: Request) -> object:
        parameters = {
            "response_type": "code",
            "client_id": oidc.client_id,
            "redirect_uri": f"{site_of(request, config)}/",
            "scope": " ".join(dict.fromkeys(["openid", *oidc.scopes])),
        }
        endpoint = (await provider.metadata()).authorization_endpoint
        return {"endpoint": endpoint, "parameters": parameters | provider.resource}

    async def finish(request: Request) -> object:
        # The page may connect only to us, so we redeem its code. It keeps the token; we keep nothing.
        try:
            given = codec.decode(await request.body(), _Code)
        except codec.CodecError as error:
            raise InputError(str(error)) from None
        token = await provider.redeem(given.code, given.verifier, f"{site_of(request, config)}/")
        await identities.of(f"Bearer {token}")
        return {"token": token}

    return [
        _route("GET", METADATA, metadata),
        _route("GET", f"{METADATA}/mcp", metadata),
        _route("GET", "/console/signin", begin),
        _route("POST", "/console/signin", finish),
    ]


def _route(method: str, path: str, handler: Callable[[Request], Awaitable[object]]) -> Route:
    async def respond(request: Request) -> Response:
        try:
            return json_response(await handler(request))
        except RoutebusError as error:
            return error_response(error)

    return Route(path, respond, methods=[method])
