"""What a tool offers. Schemas are JSON Schema 2020-12; `#/$defs/Name` points into `ToolSpec.schemas`."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from routebus_contracts.base import Json, digest
from routebus_contracts.strict import StrictModel

Location = Literal["path", "query", "header", "cookie", "body", "body_root", "argument"]


def _require_unique(what: str, values: Sequence[Hashable]) -> None:
    if len(set(values)) < len(values):
        value, count = Counter(values).most_common(1)[0]
        raise ValueError(f"{what} {value!r} appears {count} times")


class ParameterSpec(StrictModel):
    """One that is `supplied` gets its value from the tool's configuration, and is no argument."""

    name: str = Field(min_length=1)
    wire_name: str | None = None
    description: str = ""
    required: bool = False
    location: Location = "argument"
    style: str | None = None
    explode: bool | None = None
    allow_reserved: bool = False
    content_type: str | None = None
    json_schema: Json = Field(default_factory=dict)
    aliases: list[str] = Field(default_factory=list)
    sensitive: bool = False
    supplied: bool = False


class FieldSpec(StrictModel):
    """One output field. An empty `path` means `[name]`; a `*` segment walks an array."""

    name: str = Field(min_length=1)
    semantic_id: str | None = None
    description: str = ""
    json_schema: Json = Field(default_factory=dict)
    aliases: list[str] = Field(default_factory=list)
    path: list[str] = Field(default_factory=list)
    result_path: list[str] = Field(default_factory=list)
    unit: str | None = None
    unit_normalization: Json | None = None
    qualifiers: dict[str, str] = Field(default_factory=dict)
    identifier: bool = False
    source_type: str | None = None
    license: str | None = None


class AuthScheme(StrictModel):
    """Where a credential goes. The credential itself is in the executor's configuration, under `name`."""

    name: str
    kind: Literal["api_key", "basic", "bearer"]
    location: Literal["header", "query", "cookie", "form"] = "header"
    parameter: str = "Authorization"
    scopes: list[str] = Field(default_factory=list)


class AuthRequirement(StrictModel):
    """Schemes that are sent together. An endpoint accepts any one of its requirements."""

    schemes: list[AuthScheme] = Field(default_factory=list)


class EndpointSpec(StrictModel):
    """One operation. `read_only=None` means that nobody has classified it."""

    name: str = Field(min_length=1)
    description: str = ""
    operation_aliases: list[str] = Field(default_factory=list)
    tags: list[str] = Field(default_factory=list)
    deprecated: bool = False
    parameters: list[ParameterSpec] = Field(default_factory=list)
    input_schema: Json = Field(default_factory=dict)
    output_fields: list[FieldSpec] = Field(default_factory=list)
    output_schema: Json = Field(default_factory=dict)
    method: str | None = None
    path: str | None = None
    read_only: bool | None = None
    destructive: bool | None = None
    server_projection: Json | None = None
    auth_requirements: list[AuthRequirement] = Field(default_factory=list)
    execution_metadata: Json = Field(default_factory=dict)
    metadata: Json = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        _require_unique("parameter", [p.name for p in self.parameters])
        _require_unique("field", [f.name for f in self.output_fields])
        _require_unique("field path", [tuple(f.path) or (f.name,) for f in self.output_fields])
        return self

    @property
    def fingerprint(self) -> str:
        """Covers this spec alone. A call's fingerprint adds its tool's execution facts and shared schemas."""
        # Defaults are left out so that a field added in a later release changes no fingerprint.
        return digest(self.model_dump(mode="json", exclude={"metadata"}, exclude_defaults=True))


class ToolSpec(StrictModel):
    name: str = Field(min_length=1)
    endpoints: list[EndpointSpec] = Field(min_length=1)
    namespace: str | None = None
    description: str = ""
    source_type: str | None = None
    license: str | None = None
    provider: str | None = None
    access_mode: str | None = None
    remote: bool = False
    schemas: dict[str, Json] = Field(default_factory=dict)
    execution_metadata: Json = Field(default_factory=dict)
    metadata: Json = Field(default_factory=dict)

    @model_validator(mode="after")
    def _endpoints_are_unique(self) -> Self:
        _require_unique("endpoint", [e.name for e in self.endpoints])
        return self

    @property
    def key(self) -> str:
        return f"{self.namespace}.{self.name}" if self.namespace else self.name

    @property
    def fingerprint(self) -> str:
        own = self.model_dump(mode="json", exclude={"metadata", "endpoints"}, exclude_defaults=True)
        return digest([own, [e.fingerprint for e in self.endpoints]])

    def endpoint(self, name: str) -> EndpointSpec:
        for endpoint in self.endpoints:
            if endpoint.name == name:
                return endpoint
        raise KeyError(f"{self.key}.{name}")
