"""The URI that a call on a resource's route reads."""

from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from mcp import InvalidUriTemplate, UriTemplate

from routebus.catalog.routes import Route
from routebus.transports.call import ArgumentError, CallError
from routebus.transports.http.paths import climbs


def uri_of(route: Route, arguments: dict[str, Any]) -> str:
    facts = route.endpoint.execution_metadata
    if "uri" in facts:
        return str(facts["uri"])
    try:
        template = UriTemplate.parse(facts["uri_template"]) if "uri_template" in facts else None
    except InvalidUriTemplate:
        raise CallError("bad_spec", f"the registered URI template of {route.id} is not valid") from None
    uri = template.expand(arguments) if template else str(arguments["uri"])
    names = " or ".join(arguments)
    if climbs(uri):
        raise ArgumentError(names, "a URI may not hold . or .. as a segment")
    if any(_belongs_to(other.execution_metadata, uri, template) for other in route.tool.endpoints):
        # Policy may deny that route, or hide it, so it is not named.
        raise ArgumentError(names, "the URI would be that of a resource with a route of its own")
    return uri


def _belongs_to(facts: dict[str, Any], uri: str, own: UriTemplate | None) -> bool:
    if "uri" in facts:
        return unquote(facts["uri"]).rstrip("/") == unquote(uri).rstrip("/")
    if own is None and "uri_template" in facts:
        with suppress(InvalidUriTemplate):
            return UriTemplate.parse(facts["uri_template"]).match(uri) is not None
    return False
