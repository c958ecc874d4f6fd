"""Security schemes as places to put a credential."""

from typing import Any

from routebus.base.errors import SchemaSourceError
from routebus.sources.imported import mapping, sequence, text
from routebus.sources.references import References
from routebus_contracts.base import Json
from routebus_contracts.specs import AuthRequirement, AuthScheme


def auth_scheme(name: str, raw: Json) -> AuthScheme | None:
    kind, word = text(raw.get("type")).lower(), text(raw.get("scheme")).lower()
    if kind == "apikey" and raw.get("in") in ("header", "query", "cookie") and text(raw.get("name")):
        return AuthScheme(name=name, kind="api_key", location=raw["in"], parameter=text(raw["name"]))
    if kind == "basic" or (kind, word) == ("http", "basic"):
        return AuthScheme(name=name, kind="basic")
    if kind in ("oauth2", "openidconnect") or (kind, word) == ("http", "bearer"):
        return AuthScheme(name=name, kind="bearer")
    # Under any other HTTP scheme, the credential is the whole header.
    return AuthScheme(name=name, kind="api_key") if kind == "http" else None


def place(location: str, name: str) -> tuple[str, str]:
    return location, name.lower() if location == "header" else name


class Security:
    def __init__(self, document: Json, references: References, warnings: list[str]) -> None:
        self._default = document.get("security")
        self._warnings = warnings
        self._schemes: dict[str, AuthScheme] = {}
        declared = mapping(document.get("components")).get("securitySchemes")
        declared = mapping(declared or document.get("securityDefinitions"))
        self._mentioned = set(declared)
        for name, raw in declared.items():
            try:
                scheme = auth_scheme(name, references.follow(raw, "it"))
            except SchemaSourceError:
                scheme = None
            if scheme:
                self._schemes[name] = scheme
            else:
                warnings.append(f"the security scheme {name!r} is of a kind that cannot be sent")
        self._keys = {
            place(s.location, s.parameter): s for s in self._schemes.values() if s.kind == "api_key"
        }

    def split(self, operation: Json, parameters: list[Json]) -> tuple[list[AuthRequirement], list[Json]]:
        """The operation's requirements, and its parameters less those that only restate a credential."""
        listed = sequence(operation.get("security", self._default))
        requirements = [self._requirement(entry) for entry in listed if isinstance(entry, dict)]
        if not any(requirement.schemes for requirement in requirements):
            implied = [(self._keys.get(place(p["in"], p["name"])), p.get("required")) for p in parameters]
            implied = [(scheme, required) for scheme, required in implied if scheme]
            requirements = [AuthRequirement(schemes=[s for s, _ in implied if s])] if implied else []
            if implied and not any(required for _, required in implied):
                requirements.append(AuthRequirement())
        taken = {place(s.location, s.parameter) for r in requirements for s in r.schemes}
        return requirements, [p for p in parameters if place(p["in"], p["name"]) not in taken]

    def _requirement(self, entry: dict[str, Any]) -> AuthRequirement:
        schemes = []
        for name, scopes in entry.items():
            if scheme := self._schemes.get(name):
                wanted = [text(scope) for scope in sequence(scopes)]
                schemes.append(scheme.model_copy(update={"scopes": wanted}) if wanted else scheme)
            elif name not in self._mentioned:
                self._mentioned.add(name)
                self._warnings.append(
                    f"the security scheme {name!r} is required but never defined; send it with `headers`"
                )
        return AuthRequirement(schemes=schemes)
