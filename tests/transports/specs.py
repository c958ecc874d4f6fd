"""Short ways to write the routes that these tests call."""

from routebus.catalog.routes import Route
from routebus_contracts.specs import AuthRequirement, AuthScheme, EndpointSpec, ParameterSpec, ToolSpec

BINARY = {"type": "string", "format": "binary"}


def param(name, location, **more):
    return ParameterSpec(name=name, location=location, **more)


def scheme(name="key", kind="api_key", **more):
    return AuthScheme(name=name, kind=kind, **more)


def route(url, line="GET /things", *parameters, auth=(), takes=None, name="api", siblings=(), **more):
    """`auth` lists alternatives, each a scheme or a list of schemes that go together."""
    method, path = line.split(" ", 1)
    endpoint = EndpointSpec(
        name="do",
        method=method,
        path=path,
        parameters=list(parameters),
        auth_requirements=[AuthRequirement(schemes=s if isinstance(s, list) else [s]) for s in auth],
        **({"execution_metadata": {"content_type": takes}} if takes else {}) | more,
    )
    others = [EndpointSpec(name=f"other{n}", method=method, path=path) for n, path in enumerate(siblings)]
    facts = {"transport": "http", "base_url": url}
    return Route(ToolSpec(name=name, endpoints=[endpoint, *others], execution_metadata=facts), endpoint)


def routes_of(tool):
    return {endpoint.name: Route(tool, endpoint) for endpoint in tool.endpoints}


def mcp_route(name, **more):
    endpoint = EndpointSpec(name=name, **more)
    return Route(
        ToolSpec(name="api", endpoints=[endpoint], execution_metadata={"transport": "mcp"}), endpoint
    )
