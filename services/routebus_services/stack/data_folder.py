"""The folder that `up` keeps: NATS's store, the logs, and the identities that it makes."""

import fcntl
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from routebus.base.errors import InputError, UnavailableError
from routebus.base.files import private_folder, write_private
from routebus.bus.access.folder import AccessFolder
from routebus.bus.access.server_config import CORE
from routebus.config.gateway import Token
from routebus.config.load import Config
from routebus_contracts.subjects import AGENT, OWNER, RELAY

_NO_ACCOUNT = "$G"
_SIGN_IN = "console"
_TOKENS = {OWNER: OWNER, AGENT: AGENT, _SIGN_IN: OWNER}


@dataclass(frozen=True)
class DataFolder:
    path: Path

    @classmethod
    def holding(cls, login: Path) -> "DataFolder":
        return cls(login.parents[2])

    @property
    def store(self) -> Path:
        return self.path / "nats"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Make the folder, or bring it up to date, and keep any other `up` out of it."""
        with ExitStack() as stack:
            try:
                self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
                fcntl.flock(
                    stack.enter_context((self.path / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB
                )
                # The folder may hold the user's own files too, so only ours are closed and ignored.
                if not (ignored := self.path / ".gitignore").exists():
                    write_private(ignored, "/.gitignore\n/lock\n/logs/\n")
                private_folder(self.store)
                self.logs.mkdir(exist_ok=True)
                self.logs.chmod(0o700)
                self._move_into_account()
            except BlockingIOError:
                raise UnavailableError(
                    f"another `routebus up` is using {self.path}; choose another --data"
                ) from None
            except OSError as error:
                raise InputError(f"cannot keep data in {self.path}: {error.strerror}") from None
            yield

    def _move_into_account(self) -> None:
        """NATS keeps streams by account. One rename moves them all, so a kill cannot split them."""
        without, within = (self.store / "jetstream" / account for account in (_NO_ACCOUNT, CORE))
        if any(without.glob("streams/*")) and not within.exists():
            without.rename(within)
            folder = os.open(within.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def identities(self, port: int) -> AccessFolder:
        """Secrets and added users are kept from run to run."""
        access = AccessFolder(self.path / "access")
        access.update({OWNER: "owner", AGENT: "client", RELAY: "relay"}, addresses=[f"127.0.0.1:{port}"])
        tokens = private_folder(self.path / "tokens")
        for name in _TOKENS:
            # The one that is printed in a link is good for this run only.
            if name == _SIGN_IN or not (tokens / name).exists():
                write_private(tokens / name, secrets.token_hex(32), sync=True)
        return access

    def extend(self, config: Config) -> None:
        """Have the services know the owner, and the gateway take this folder's tokens."""
        config.executor.owner, config.bus.store_dir = OWNER, str(self.store)
        tokens = [
            Token(
                caller=caller,
                secret=f"file:{self.path}/tokens/{name}",
                roles=["admin"] if caller == OWNER else [],
            )
            for name, caller in _TOKENS.items()
        ]
        config.gateway.tokens = [*config.gateway.tokens, *tokens]

    def server_config(self, access: AccessFolder) -> Path:
        """Left alone, NATS would take a share of what is free at each start. The services watch the disk."""
        included = os.path.relpath(access.server.resolve() / "nats.conf", self.store.resolve())
        limit = shutil.disk_usage(self.store).total
        text = f"include {json.dumps(included, ensure_ascii=False)}\n"
        text += f"jetstream {{ sync_interval: always, max_file_store: {limit} }}\n"
        write_private(file := self.store.resolve() / "up.conf", text)
        return file

    def sign_in_link(self, console: str) -> str:
        """A browser sends no fragment to any server."""
        return f"{console}/#token={(self.path / 'tokens' / _SIGN_IN).read_text()}"
