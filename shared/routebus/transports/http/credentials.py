"""Choosing a declared tool's credentials for a request, and putting them on it."""

from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from routebus.base.errors import ConfigError
from routebus.catalog.routes import Route
from routebus.config.tools import OAuth2, ToolConfig
from routebus.transports.call import ArgumentError
from routebus.transports.http.connections import Connections
from routebus.transports.http.oauth import TokenSource, basic
from routebus.transports.http.request import CONTROL, TOKEN, RequestDraft
from routebus.transports.http.styles import Pairs, escape
from routebus.transports.secrecy import Secrets
from routebus_contracts.specs import AuthScheme

_KEY_AS_USER = 20  # some APIs take their key as the user's name


@dataclass(slots=True)
class Proof:
    """What a request carries to say who sends it."""

    headers: dict[str, str] = field(default_factory=dict)
    query: Pairs = field(default_factory=list)
    cookies: Pairs = field(default_factory=list)
    form: Pairs = field(default_factory=list)

    def onto(self, draft: RequestDraft) -> RequestDraft:
        if not (self.headers or self.query or self.cookies or self.form):
            return draft
        # A redirect's URL may have kept the key already.
        query = draft.query + [pair for pair in self.query if "=".join(pair) not in draft.url]
        headers, cookies = draft.headers | self.headers, draft.cookies + self.cookies
        body = draft.body
        if self.form and body is not None:
            body = b"&".join(filter(None, [body, *("=".join(pair).encode() for pair in self.form)]))
        return replace(draft, query=query, headers=headers, cookies=cookies, body=body)

    def refuse_overrides(self, draft: RequestDraft, route: Route) -> None:
        """An argument may not take a credential's place, nor that of another scheme of the endpoint."""
        if not (self.headers or self.query or self.cookies):
            return
        taken = {(s.location, s.parameter) for r in route.endpoint.auth_requirements for s in r.schemes}
        held = {(str(place), _plain(name)) for place, name in taken} | _places(self)
        if self.cookies:
            held.add(("header", "cookie"))
        if "cookie" in self.headers and draft.cookies:
            held.add(("cookie", _plain(draft.cookies[0][0])))
        given = {_plain(p.wire_name or p.name) for p in route.parameters.values() if p.location == "header"}
        ours = {("header", name) for name in ("accept", "content-type") if name not in given}
        if clash := (_places(draft) - ours) & held:
            raise ArgumentError(min(clash)[1], "the tool's configuration sets it, as a credential")


def _plain(name: str) -> str:
    # Servers fold case, take - and _ alike, and read key[] as key.
    return unquote(name).lower().replace("_", "-").partition("[")[0]


def _places(request: Proof | RequestDraft) -> set[tuple[str, str]]:
    named = {"header": request.headers, "query": dict(request.query), "cookie": dict(request.cookies)}
    return {(place, _plain(name)) for place, names in named.items() for name in names}


class Credentials:
    def __init__(
        self, config: ToolConfig, connections: Connections, secrets: Secrets, resource: str = ""
    ) -> None:
        self._config, self._secrets = config, secrets
        self._tokens = {
            name: TokenSource(grant, connections, secrets, resource)
            for name, grant in config.credentials.items()
            if isinstance(grant, OAuth2)
        }

    def schemes_for(self, route: Route) -> list[AuthScheme]:
        """The fullest of the endpoint's requirements that the configuration meets."""
        held = self._config.credentials
        offered = [requirement.schemes for requirement in route.endpoint.auth_requirements]
        met = [schemes for schemes in offered if all(scheme.name in held for scheme in schemes)]
        if not held or any(met):
            return max(met, key=len, default=[])
        known = {s.name for e in route.tool.endpoints for r in e.auth_requirements for s in r.schemes}
        if not known and self._tokens:
            return [AuthScheme(name=next(iter(self._tokens)), kind="bearer")]
        if strangers := held.keys() - known:
            advice = f"use one of {', '.join(sorted(known))}" if known else "it has none, so use headers"
            raise ConfigError(f"{route.tool.key} has no security scheme named {min(strangers)}; {advice}")
        return []

    async def prove(self, schemes: list[AuthScheme]) -> Proof:
        secret = {name: self._secrets.value_of(setting) for name, setting in self._config.headers.items()}
        proof = Proof({name.lower(): value for name, value in (self._config.plain_headers | secret).items()})
        for index, scheme in enumerate(schemes):
            restates = any(earlier.name == scheme.name for earlier in schemes[:index])
            if restates and scheme.location == "header" and scheme.parameter.lower() in proof.headers:
                continue  # the configuration has a value of its own for it
            value = await self._value(scheme)
            if scheme.kind != "api_key":
                proof.headers["authorization"] = value
            elif scheme.location == "header":
                proof.headers[scheme.parameter.lower()] = value
            elif scheme.location in ("query", "form"):
                pairs = proof.query if scheme.location == "query" else proof.form
                pairs.append((escape(scheme.parameter), escape(value)))
            else:
                proof.cookies.append((scheme.parameter, value))
        for name, value in (*proof.headers.items(), *proof.cookies):
            if name == "host" or not TOKEN.fullmatch(name) or CONTROL.search(value):
                raise ConfigError(f"the configured value for {name!r} cannot be a header; make it one line")
        return proof

    async def _value(self, scheme: AuthScheme) -> str:
        reference = self._config.credentials[scheme.name]
        if isinstance(reference, OAuth2):
            token = await self._tokens[scheme.name].token()
            return f"Bearer {token}" if scheme.parameter.lower() == "authorization" else token
        secret = self._secrets.reveal(reference)
        if scheme.kind == "basic":
            user, colon, password = secret.partition(":")
            if not colon:
                raise ConfigError(f"the secret for {scheme.name} must be user:password")
            self._secrets.add(password)
            if not password or (len(user) >= _KEY_AS_USER and "@" not in user):
                self._secrets.add(user)
            return basic(secret, self._secrets)
        bare = scheme.kind == "bearer" and not secret.lower().startswith("bearer ")
        return f"Bearer {secret}" if bare else secret

    def reject(self, proof: Proof) -> bool:
        """After a 401: drop the tokens that were refused, and say whether new ones could help."""
        for source in self._tokens.values():
            for value in (*proof.headers.values(), *(unquote(text) for _, text in proof.query)):
                source.reject(value)
        return bool(self._tokens)
