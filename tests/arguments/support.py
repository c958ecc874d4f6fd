from routebus.arguments.extract import extract
from routebus.catalog.routes import Route
from routebus.reading.tokens import tokenise
from routebus_contracts.specs import EndpointSpec, ToolSpec
from tests.arguments.suites import NOW

TEXT, INTEGER, NUMBER, FLAG = ({"type": name} for name in ("string", "integer", "number", "boolean"))


def route(name="run_task", /, *, optional=None, **required):
    schema = {"type": "object", "properties": required | (optional or {}), "required": list(required)}
    endpoint = EndpointSpec(name=name, input_schema=schema)
    return Route(ToolSpec(name="tool", endpoints=[endpoint]), endpoint)


def read(query, target, *, writes=False, now=NOW, **options):
    found = extract(query, tokenise(query), target, now=now, writes=writes, **options)
    return {name: own.value for name, own in found.items()}
