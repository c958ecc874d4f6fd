"""A call's arguments as they are sent: with what the spec and the configuration supply."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from routebus.catalog.routes import Route
from routebus.catalog.shapes import parts
from routebus.config.tools import ToolConfig
from routebus_contracts.base import Json
from routebus_contracts.specs import ParameterSpec, ToolSpec

_BASE64 = ";base64,"


def with_supplied(tool: ToolSpec, config: ToolConfig | None) -> ToolSpec:
    """`tool` with the parameters that `config` sets marked, so that nobody is asked for them."""
    places = supplied_places(config)
    if all(p.supplied == (place_of(p) in places) for e in tool.endpoints for p in e.parameters):
        return tool
    marked = tool.model_copy(deep=True)
    for parameter in (p for endpoint in marked.endpoints for p in endpoint.parameters):
        if parameter.supplied != (place_of(parameter) in places):
            parameter.supplied = not parameter.supplied
    return marked


def place_of(parameter: ParameterSpec) -> tuple[str, str]:
    name = parameter.wire_name or parameter.name
    return parameter.location, name.lower() if parameter.location == "header" else name


def supplied_places(config: ToolConfig | None) -> set[tuple[str, str]]:
    if config is None:
        return set()
    cookies = next((value for name, value in config.plain_headers.items() if name.lower() == "cookie"), "")
    return {
        *(("header", name.lower()) for name in (*config.headers, *config.plain_headers)),
        *(("cookie", pair.partition("=")[0].strip()) for pair in cookies.split(";") if pair),
        *(("query", name) for name, _ in parse_qsl(urlsplit(config.base_url or "").query)),
    }


def completed(route: Route, arguments: Json) -> Json:
    """With the route's defaults, `7.0` as `7` where an integer is due, and Base64 out of its `data:` URL."""
    whole = arguments | {name: value for name, value in route.defaults.items() if name not in arguments}
    return dict(_respelled(whole, [route.input_schema], route.shared))


def _has_other_spelling(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_has_other_spelling, value.values() if isinstance(value, dict) else value))
    if isinstance(value, str):
        return value.startswith("data:") and _BASE64 in value[:500]
    return isinstance(value, float | Decimal) and value == int(value)


def _respelled(value: Any, schemas: list[Any], shared: Mapping[str, Json]) -> Any:
    if not schemas or not _has_other_spelling(value):
        return value
    possible = [part for schema in schemas for part in parts(schema, shared, variants=True)]
    if isinstance(value, dict):
        return {key: _respelled(item, _of_member(key, possible), shared) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_respelled(item, _of_item(index, possible), shared) for index, item in enumerate(value)]
    if isinstance(value, str):
        encoded = any(p.get("format") == "byte" or p.get("contentEncoding") == "base64" for p in possible)
        return value.partition(_BASE64)[2] if encoded else value
    return int(Decimal(str(value))) if any(map(_takes_integers, possible)) else value


def _of_member(key: str, possible: list[Json]) -> list[Any]:
    named = [part["properties"][key] for part in possible if key in part.get("properties", ())]
    others = ([p.get("additionalProperties"), *p.get("patternProperties", {}).values()] for p in possible)
    return named or [schema for listed in others for schema in listed]


def _of_item(index: int, possible: list[Json]) -> list[Any]:
    return [(p.get("prefixItems", [])[index : index + 1] or [p.get("items")])[0] for p in possible]


def _takes_integers(schema: Json) -> bool:
    if "type" in schema:
        return "integer" in schema["type"]
    return any(type(choice) is int for choice in (*schema.get("enum", ()), schema.get("const")))
