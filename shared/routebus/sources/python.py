"""Typed Python functions as a tool."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, get_type_hints

from pydantic import PydanticUserError, TypeAdapter

from routebus.base.errors import SchemaSourceError
from routebus.sources.imported import paragraphs
from routebus.sources.normalise import in_use
from routebus.sources.signatures import Signatures
from routebus_contracts.base import Json
from routebus_contracts.specs import EndpointSpec, ToolSpec


def tool_from_functions(name: str, functions: Sequence[Callable[..., Any]]) -> ToolSpec:
    """An endpoint for each function, from its name, annotations and docstring."""
    if not functions:
        raise SchemaSourceError(f"the tool {name} needs at least one function")
    signatures = Signatures(warnings=[])
    endpoints: dict[str, EndpointSpec] = {}
    for function in functions:
        endpoint = _endpoint(function, signatures)
        if endpoints.setdefault(endpoint.name, endpoint) is not endpoint:
            raise SchemaSourceError(f"two functions are named {endpoint.name}; rename one")
    found = list(endpoints.values())
    return ToolSpec(
        name=name,
        endpoints=found,
        source_type="python",
        schemas=in_use(found, signatures.shared),
        execution_metadata={"transport": "python"},
    )


def _endpoint(function: Callable[..., Any], signatures: Signatures) -> EndpointSpec:
    import docstring_parser

    name = getattr(function, "__name__", "")
    if not name.isidentifier() or not inspect.isroutine(function):
        raise SchemaSourceError(
            f"{name or type(function).__name__} is not a named function; wrap it in a def"
        )
    doc = docstring_parser.parse(inspect.getdoc(function) or "")
    inputs = signatures.inputs(_arguments(function))
    described = {entry.arg_name: entry.description or "" for entry in doc.params}
    for parameter in inputs["parameters"]:
        parameter.description = parameter.description or described.get(parameter.name, "")
    return EndpointSpec(
        name=name,
        description=paragraphs(doc.short_description, doc.long_description),
        **inputs,
        **signatures.outputs(_result(function)),
    )


def _arguments(function: Callable[..., Any]) -> Json:
    try:
        for parameter in inspect.signature(function).parameters.values():
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
                raise SchemaSourceError(
                    f"{function.__name__}: the parameter {parameter.name} cannot be passed by name"
                )
        return TypeAdapter(function).json_schema()  # type: ignore[arg-type]
    except (PydanticUserError, NameError, TypeError, ValueError) as error:
        reason = str(error).splitlines()[0].partition(". ")[0]
        raise SchemaSourceError(
            f"{function.__name__}: an annotation has no JSON form ({reason}); "
            "use JSON types, dataclasses or pydantic models"
        ) from None


def _result(function: Callable[..., Any]) -> Json:
    annotation = get_type_hints(function, include_extras=True).get("return", Any)
    try:
        return TypeAdapter(annotation).json_schema(mode="serialization")
    except PydanticUserError:
        return {}
