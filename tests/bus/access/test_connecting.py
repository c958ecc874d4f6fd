"""Passwords and TLS, on a real server."""

import shutil
import ssl

import nats
import pytest

from routebus.base.errors import UnavailableError
from routebus.store.connection import connect, servers, tls_context
from tests.bus.access.secured import new_folder
from tests.support.access import SecuredServer


async def connects(server):
    nc = await connect(server)
    await nc.close()
    return True


async def test_only_current_secrets_get_in(tmp_path):
    access = new_folder(tmp_path)
    old = shutil.copytree(access.path / "users", tmp_path / "old")
    access.update(remove=["bob"], rotate=["alice"])
    with SecuredServer(access, tmp_path / "store") as server:
        assert await connects(f"file:{old}/ada.url") and await connects(access.login("alice"))
        with pytest.raises(UnavailableError, match="needs a user"):
            await connect(f"nats://127.0.0.1:{server.port}")
        for name in ("alice", "bob"):
            with pytest.raises(UnavailableError, match=f"does not accept the user {name}") as raised:
                await connect(f"file:{old}/{name}.url")
            assert f"NATS at nats://127.0.0.1:{server.port} " in str(raised.value)


async def test_tls_is_verified_against_the_folders_authority(tmp_path, monkeypatch):
    access, other = new_folder(tmp_path, tls=True), new_folder(tmp_path / "other", tls=True)
    issued = shutil.copy(access.user_file("alice"), tmp_path)
    access.update()  # renews the server's certificate
    with SecuredServer(access, tmp_path / "store") as server:
        assert await connects(f"file:{issued}")
        (url,) = servers(access.login("alice"))
        strict = tls_context(access.login("alice"))
        strict.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
        await (await nats.connect(url, tls=strict, tls_hostname="nats", allow_reconnect=False)).close()

        for untrusting in (
            url,
            url.replace("tls:", "nats:"),
            other.login("alice", f"127.0.0.1:{server.port}"),
        ):
            with pytest.raises(UnavailableError, match="is not trusted"):
                await connect(untrusting)
        monkeypatch.setenv("ROUTEBUS_TLS_CA", str(access.path / "ca.pem"))
        assert await connects(url)


async def test_a_tls_user_never_falls_back_to_plain_text(tmp_path):
    access = new_folder(tmp_path, tls=True)
    issued = shutil.copy(access.user_file("alice"), tmp_path)
    access.update(tls=False)
    with SecuredServer(access, tmp_path / "store"):
        assert await connects(access.login("alice"))
        with pytest.raises(UnavailableError, match="secure connection"):
            await connect(f"file:{issued}")
