"""Finding the login that stands for a server's name, which keeps secrets out of commands and environments.

`file:PATH` names a file that holds the URL and, for TLS, then the authority's certificate.
`file:PATH?address=HOST:PORT` keeps its user and goes to another address, as a container must.

A loopback address with no user is looked up among this account's running `routebus up`s. It stands for the
owner's file, or for another user's with `?as=NAME`.
"""

import fcntl
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from routebus.base.errors import ConfigError
from routebus.base.files import private_folder, write_private
from routebus_contracts.subjects import OWNER

MAX_BYTES = 64 * 1024
_URL = re.compile(r"((?:nats|tls)://(?:[^\s,/?#\[\]]*@)?)(?:[\w.-]+|\[[\w:.]+\])(?::\d{1,5})?/?")
_LOOPBACK = re.compile(r"\s*(?:nats://)?(?:127\.0\.0\.1|localhost)(?::(\d{1,5}))?/?\s*(?:\?as=([\w-]+))?")
_PEM = "-----BEGIN"


class Login(NamedTuple):
    url: str
    authority: str


def _notice(port: int) -> Path:
    # Not under XDG_STATE_HOME: MCP clients start their servers with HOME and little else.
    return Path.home() / ".local/state/routebus/running" / str(port)


@contextmanager
def announced(port: int, users: Path) -> Iterator[None]:
    """Let this account's programs find their logins in `users`, for as long as this process lives."""
    notice = _notice(port)
    private_folder(notice.parent)
    write_private(notice, str(users.absolute()))
    with notice.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        try:
            yield
        finally:
            notice.unlink(missing_ok=True)


def own_login(server: str) -> Path | None:
    """The user's file, if this account's `up` is running at that address."""
    if found := _LOOPBACK.fullmatch(server):
        with suppress(OSError, RuntimeError), _notice(int(found[1] or 4222)).open(encoding="utf-8") as notice:
            try:
                # A notice that nobody holds is a killed process's, and anyone may have the port by now.
                fcntl.flock(notice, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return Path(notice.read()) / f"{found[2] or OWNER}.url"
    return None


def as_user(server: str, user: str) -> str:
    """Where `server` would find the owner's login, have it find this user's."""
    return f"{server.partition('?')[0]}?as={user}" if own_login(server) else server


def read_login(server: str) -> Login | None:
    """`None` if `server` stands for no file."""
    if server.startswith("file:"):
        path, _, address = server.removeprefix("file:").partition("?address=")
        return _read(path, address)
    return _read(str(own), "") if (own := own_login(server)) else None


def _read(path: str, address: str) -> Login:
    try:
        with Path(path).expanduser().open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read the server's URL from {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8; save it as UTF-8") from None
    url, begin, authority = text.partition(_PEM)
    # Nothing of the file is quoted: whatever it holds is likely to be a secret.
    found = [_URL.fullmatch(each.strip()) for each in url.split(",")]
    if len(text) > MAX_BYTES or not (found[0] and all(found)):
        raise ConfigError(f"{path} must hold one URL such as nats://USER:SECRET@HOST:4222, in UTF-8")
    if address:
        url = ",".join(found[0][1] + each for each in address.split(","))
    return Login(url.strip(), begin + authority)
