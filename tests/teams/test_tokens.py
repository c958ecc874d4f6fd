"""Tokens that a real provider would not make, and the gateway's answers to them."""

import json
import time
from contextlib import AsyncExitStack

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from routebus.base.errors import ForbiddenError, UnavailableError
from routebus_contracts.callers import HEADER
from routebus_services.gateway import provider
from routebus_services.gateway.identity import Identities
from routebus_services.gateway.provider import UnauthorizedError
from tests.support.bus import Bus, configured
from tests.support.cli import routebus
from tests.support.http import HttpServer, Reply

AUDIENCE = "https://bus.example.com/mcp"
KEY, OTHER_KEY = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
DISCOVERY = "/.well-known/openid-configuration"


class Issuer(HttpServer):
    def publish(self, *keys, algorithm="ES256"):
        public = [jwt.get_algorithm_by_name(algorithm).to_jwk(k.public_key(), as_dict=True) for k in keys]
        self.reply(Reply(json={"issuer": self.url, "jwks_uri": f"{self.url}/keys"}), path=DISCOVERY)
        self.reply(Reply(json={"keys": [{"kty": "unheard-of"}, *public]}), path="/keys")

    def bearer(self, key=KEY, algorithm="ES256", **changes):
        claims = {"iss": self.url, "aud": AUDIENCE, "sub": "wendy", "exp": time.time() + 600} | changes
        return "Bearer " + jwt.encode({k: v for k, v in claims.items() if v is not None}, key, algorithm)

    def section(self, more=""):
        return f'[gateway.oidc]\nissuer = "{self.url}"\naudience = "{AUDIENCE}"\n{more}\n'


@pytest.fixture
def issuer(monkeypatch):
    monkeypatch.setattr(provider, "PAUSE_SECONDS", 0)
    with Issuer() as issuer:
        issuer.publish(KEY)
        yield issuer


@pytest.fixture
def identities(issuer, tmp_path):
    return lambda more="": Identities(configured(tmp_path, issuer.section(more)))


async def test_a_token_that_is_wrong_in_one_way_is_refused_for_it(issuer, identities):
    known = identities()
    assert (await known.of(issuer.bearer(aud=["other", AUDIENCE]))).caller.name == "wendy"
    for wrong, said in (
        ({"key": OTHER_KEY}, "none of the identity provider's keys"),
        ({"key": None, "algorithm": "none"}, "public-key"),
        ({"key": "k" * 32, "algorithm": "HS256"}, "public-key"),
        ({"iss": issuer.url[:-1]}, "issuer is not"),
        ({"aud": "https://bus.example.com"}, "audience is not"),
        ({"aud": None}, "aud"),
        ({"exp": time.time() - 60}, "expired"),
        ({"exp": None}, "exp"),
        ({"nbf": time.time() + 600}, "not yet valid"),
        ({"sub": None}, "no name"),
        ({"sub": "a\nb"}, "no name"),
        ({"groups": [{"name": "web"}]}, "neither a text nor"),
    ):
        with pytest.raises(UnauthorizedError, match=said):
            await known.of(issuer.bearer(**wrong))
    for wrong, said in (
        *(({"sub": name}, "reserved") for name in ("owner", "anonymous", "group:web")),
        ({"_claim_names": {"groups": "elsewhere"}}, "leaves its groups out"),
        ({"groups": [str(n) for n in range(501)]}, "beyond the limits"),
    ):
        with pytest.raises(ForbiddenError, match=said):
            await known.of(issuer.bearer(**wrong))
    for text in ("Bearer", "Bearer a.b.c", "Bearer é", "Basic d2VuZHk6"):
        with pytest.raises(UnauthorizedError):
            await known.of(text)


async def test_claims_give_the_caller_the_groups_and_the_roles(issuer, identities):
    known = identities(
        'caller_claim = "email"\nroles_claim = "realm_access.roles"\n'
        'groups_claim = "https://example.com/groups"\nadmins = ["group:platform"]'
    )

    async def who(**claims):
        identity = await known.of(issuer.bearer(email="w@example.com", **claims))
        return identity.caller.name, identity.caller.groups, identity.roles

    assert await who(roles=["admin"], groups=["platform"]) == ("w@example.com", (), [])
    assert (await who(realm_access={"roles": ["approver", "cook"]}))[2] == ["approver"]
    assert (await who(**{"https://example.com/groups": "platform"}))[1:] == (
        ("platform",),
        ["approver", "admin"],
    )
    with pytest.raises(ForbiddenError, match="not verified"):
        await who(email_verified=False)


async def test_known_keys_outlast_an_outage_but_not_for_ever(issuer, identities, monkeypatch):
    issuer.publish(key := rsa.generate_private_key(65_537, 2_048), algorithm="RS256")
    known, token = identities(), issuer.bearer(key, "RS256")
    await known.of(token)
    issuer.reply(Reply(503), path="/keys").requests.clear()
    assert (await known.of(token)).caller.name == "wendy" and issuer.requests == []
    monkeypatch.setattr(provider, "TRUST_SECONDS", 0)
    with pytest.raises(UnavailableError, match="answered 503"):
        await known.of(token)


def test_doctor_names_a_misspelt_issuer(issuer, tmp_path):
    def finding(text):
        ran = routebus(
            "doctor", "--config", configured(tmp_path, text).path, "--db", tmp_path / "no", "--json"
        )
        return next((line["status"], line["detail"]) for line in ran.lines if line["check"] == "sign-in")

    assert finding(issuer.section()) == ("ok", f"{issuer.url}; usable signing keys: 1")
    status, detail = finding(issuer.section().replace(issuer.url, f"{issuer.url}/"))
    assert status == "fail" and detail.endswith("set gateway.oidc.issuer to that")


async def test_challenges_lead_to_the_provider_and_a_token_goes_no_further(
    issuer, nats_server, tmp_path, shop
):
    tool = f'[tools.shop]\nbase_url = "{shop.url}"\ncallers = ["group:web"]\n[gateway]\nport = 0\n'
    config, traffic = configured(tmp_path, tool + issuer.section('scopes = ["routebus"]')), []

    async def overhear(message):
        traffic.append(f"{message.subject} {message.headers} {message.data}")

    async with AsyncExitStack() as stack:
        bus = await stack.enter_async_context(Bus(nats_server.url, config))
        await bus.register(await shop.tool())
        url = (await bus.start("analyzer", "planner", "executor", "gateway")).details["url"]
        await bus.nc.subscribe(">", cb=overhear)
        proxied = {"Host": "bus.example.com"}
        http = await stack.enter_async_context(
            httpx2.AsyncClient(base_url=url, headers=proxied, trust_env=False, timeout=60)
        )
        path = "/.well-known/oauth-protected-resource/mcp"
        metadata = (await http.get(path)).json()
        assert (metadata["resource"], metadata["authorization_servers"]) == (AUDIENCE, [issuer.url])
        for token, status, error in (
            ("", 401, ""),
            (issuer.bearer(OTHER_KEY), 401, 'error="invalid_token", '),
            (issuer.bearer(scope="other"), 403, 'error="insufficient_scope", '),
        ):
            answer = await http.post("/mcp", headers={"Authorization": token})
            assert (answer.status_code, answer.headers["WWW-Authenticate"]) == (
                status,
                f'Bearer {error}scope="routebus", resource_metadata="https://bus.example.com{path}"',
            )

        async def status_for(token):
            claim = json.dumps({"name": "wendy", "groups": ["web"]})
            headers = {"Authorization": token, HEADER: claim}
            answer = await http.post("/v1/call", headers=headers, json={"route": "shop.listBikes"})
            return answer.json()["results"][0]["status"]

        assert await status_for(issuer.bearer(scope="routebus")) == "not_sent"
        token = issuer.bearer(scope="openid routebus", sub="auth0|wendy.w", groups=["web"])
        assert await status_for(token) == "ok"
        await bus.nc.flush()
    (sent,) = shop.requests
    seen = f"{traffic} {dict(sent.headers)}"
    assert "auth0|wendy.w" in seen and token.rpartition(".")[2] not in seen
