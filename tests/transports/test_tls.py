"""A tool's own certificate authority and client certificate."""

import asyncio
import json
import ssl
from contextlib import ExitStack, aclosing
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from routebus.base.errors import SchemaSourceError
from routebus.config.tools import ToolConfig
from routebus.sources.load import load_declared
from routebus.transports.http.connections import Connections
from tests.sources.documents import document, operation
from tests.support.http import HttpServer, Reply
from tests.transports.specs import route


def identity(path):
    """A certificate for 127.0.0.1 that is its own authority, with its key, in one file."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, path.stem)])
    valid = now - timedelta(days=1), now + timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *valid)
    builder = builder.add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    return str(path)


class TlsServer(HttpServer):
    def get_request(self):
        connection, address = super().get_request()
        secured = self.context.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        try:
            secured.do_handshake()
        except OSError:
            self.refused.callback(
                secured.close
            )  # closing now could reset the connection before the alert is read
            raise
        return secured, address


@pytest.fixture
def secured(tmp_path):
    with TlsServer() as server, ExitStack() as server.refused:
        server.own, server.client = identity(tmp_path / "server.pem"), identity(tmp_path / "client.pem")
        server.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=server.client)
        server.context.load_cert_chain(server.own)
        server.context.verify_mode = ssl.CERT_REQUIRED
        server.url = server.url.replace("http", "https")
        yield server


async def test_a_document_and_its_calls_use_the_tools_certificates(secured, connect):
    secured.reply(Reply(json=document({"get /a": operation()})))
    own = {"ca_file": secured.own, "client_certificate": secured.client}
    assert (await load_declared("api", ToolConfig(openapi=secured.url, **own))).tools
    assert (await connect(base_url=secured.url, **own)(route(secured.url, "POST /"))).status == "ok"
    with pytest.raises(SchemaSourceError, match=r"TLS .* set ca_file"):
        await load_declared("api", ToolConfig(openapi=secured.url))


@pytest.mark.parametrize(("trusted", "says"), [(False, "set ca_file"), (True, "check client_certificate")])
async def test_a_tls_failure_says_that_it_is_one_and_that_nothing_was_sent(secured, connect, trusted, says):
    call = connect(base_url=secured.url, ca_file=secured.own if trusted else None)
    outcome = await call(route(secured.url, "POST /"))
    assert (outcome.status, outcome.error.code, secured.requests) == ("not_sent", "tls", [])
    assert says in outcome.error.message


async def test_a_large_answer_is_whole_although_the_server_hangs_up_before_it_is_read(secured):
    secured.reply(Reply(body=bytes(600_000)))
    own = {"ca_file": secured.own, "client_certificate": secured.client}
    connections = Connections(ToolConfig(base_url=secured.url, **own))
    async with (
        aclosing(connections),
        connections.exchange(httpx2.Request("POST", secured.url), None) as answer,
    ):
        await asyncio.sleep(0.3)
        assert len(await answer.aread()) == 600_000


async def test_a_file_that_is_no_certificate_is_named(secured, connect, tmp_path):
    (wrong := tmp_path / "wrong.pem").write_text("words")
    outcome = await connect(base_url=secured.url, ca_file=str(wrong))(route(secured.url))
    assert outcome.status == "not_sent" and "ca_file" in outcome.error.message


async def test_a_document_on_loopback_skips_the_proxy(server, other, monkeypatch):
    monkeypatch.setenv("http_proxy", other.url)
    monkeypatch.setenv("no_proxy", "")
    server.reply(Reply(body=json.dumps(document({"get /a": operation()}))))
    assert (await load_declared("api", ToolConfig(openapi=server.url))).tools and other.requests == []
