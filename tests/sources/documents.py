"""Short ways to write the documents that these tests import."""

from routebus.catalog.routes import Route

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def record(*required, **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def many(item):
    return {"type": "array", "items": item}


def content(schema, kind="application/json"):
    return {"description": "it", "content": {kind: {"schema": schema}}}


def operation(name=None, *, takes=None, gives=None, kind="application/json", **more):
    found = {"responses": {"200": content(gives)} if gives else {"204": {"description": "done"}}}
    if takes:
        found["requestBody"] = content(takes, kind) | {"required": True}
    return found | ({"operationId": name} if name else {}) | more


def argument(name, place="query", schema=TEXT, **more):
    return {"name": name, "in": place, "schema": schema} | more


def document(operations, schemas=None, **more):
    """`operations` is keyed by lines such as `get /boats`."""
    paths = {}
    for line, value in operations.items():
        method, path = line.split()
        paths.setdefault(path, {})[method] = value
    return {
        "openapi": "3.0.3",
        "info": {"title": "Harbour", "version": "1"},
        "servers": [{"url": "http://127.0.0.1:1/v1"}],
        "paths": paths,
        "components": {"schemas": schemas or {}},
    } | more


def names(members):
    return [member.name for member in members]


def route(tool, name=None):
    return Route(tool, tool.endpoint(name) if name else tool.endpoints[0])


async def result(client, *call, **options):
    (only,) = (await client.call(*call, **options)).results
    return only
