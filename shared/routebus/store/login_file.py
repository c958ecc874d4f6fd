"""`file:PATH` in place of a server's URL, which keeps a secret out of commands and environments.

The file holds the URL and, for TLS, then the authority's certificate. `file:PATH?address=HOST:PORT` keeps its
user and goes to another address, as a container must.
"""

import re
from pathlib import Path
from typing import NamedTuple

from routebus.base.errors import ConfigError

MAX_BYTES = 64 * 1024
_URL = re.compile(r"((?:nats|tls)://(?:[^\s,/?#\[\]]*@)?)(?:[\w.-]+|\[[\w:.]+\])(?::\d{1,5})?/?")
_PEM = "-----BEGIN"


class Login(NamedTuple):
    url: str
    authority: str


def read_login(server: str) -> Login | None:
    """`None` if `server` names no file."""
    if not server.startswith("file:"):
        return None
    path, _, address = server.removeprefix("file:").partition("?address=")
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
