"""Security schemes as places to put a credential."""

import re
from typing import Any

from routebus.base.errors import SchemaSourceError
from routebus.sources.imported import mapping, sequence, text
from routebus.sources.references import References
from routebus_contracts.base import Json
from routebus_contracts.specs import AuthRequirement, AuthScheme

_KEY_NAME = re.compile(r"(x[-_])?(api|access|o?auth|bearer)[-_]?(key|token)", re.IGNORECASE)
_SAYS_CREDENTIAL = re.compile(
    r"((the|your|an?|valid|required)\W+)*(auth\w*|api|access|bearer|oauth ?2?)( access)? (token|key)\b",
    re.IGNORECASE,
)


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
        kept = []
        for parameter in (p for p in parameters if place(p["in"], p["name"]) not in taken):
            if not (restated := self._restating(parameter, requirements)):
                kept.append(parameter)
            requirements = restated or requirements
        return requirements, kept

    def _restating(self, parameter: Json, requirements: list[AuthRequirement]) -> list[AuthRequirement]:
        """The requirements that also fill `parameter`, if it is a place for a credential."""
        required = parameter.get("required") is True
        if key := self._keys.get(place(parameter["in"], parameter["name"])):
            both = [AuthRequirement(schemes=[*r.schemes, key]) for r in requirements]
            return both if required else [*requirements, *both]
        tokens = [next((s for s in r.schemes if s.kind != "basic"), None) for r in requirements]
        if not any(tokens) or not _reads_as_credential(parameter):
            return []
        where = {"kind": "api_key", "location": parameter["in"], "parameter": parameter["name"]}
        return [
            AuthRequirement(schemes=[*r.schemes, token.model_copy(update=where)]) if token and required else r
            for r, token in zip(requirements, tokens, strict=True)
        ]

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


def _reads_as_credential(parameter: Json) -> bool:
    """A bare `token` is as often a page's or an invitation's, and one in a form the thing acted on."""
    name, said = parameter["name"], text(parameter.get("description"))
    described = name.lower() in ("token", "key", "x-token") and bool(_SAYS_CREDENTIAL.match(said))
    if parameter["in"] == "form":
        return described and said.lower().startswith("auth")
    return parameter["in"] != "path" and (described or bool(_KEY_NAME.fullmatch(name)))
