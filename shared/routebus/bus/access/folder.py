"""The folder that `routebus nats-config` keeps. All of it is made from access.json and authority.pem."""

import fcntl
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from routebus.base.errors import ConfigError, InputError
from routebus.base.files import DRAFT, write_private
from routebus.bus.access import certificates
from routebus.bus.access.permissions import Role
from routebus.bus.access.roster import Roster
from routebus.bus.access.server_config import CERTIFICATE, KEY, server_config

_ROSTER, _AUTHORITY, _PUBLIC = "access.json", "authority.pem", "ca.pem"
_LOCAL_HOSTS = ("127.0.0.1", "::1", "localhost", "nats")
"""`nats` is the server's name in docker-compose.yml."""


@dataclass(frozen=True)
class AccessFolder:
    path: Path

    @property
    def server(self) -> Path:
        """All that nats-server needs. It must start here: it finds its certificate by a relative path."""
        return self.path / "server"

    def user_file(self, name: str) -> Path:
        return self.path / "users" / f"{name}.url"

    def login(self, name: str, address: str | None = None) -> str:
        """What `--server` takes to connect as this user."""
        return f"file:{self.user_file(name).absolute()}" + (f"?address={address}" if address else "")

    def read(self) -> Roster:
        file = self.path / _ROSTER
        try:
            return Roster.model_validate_json(file.read_text("utf-8-sig"))
        except FileNotFoundError:
            raise ConfigError(f"{file} does not exist; run `routebus nats-config {self.path}`") from None
        except OSError as error:
            raise ConfigError(f"cannot read {file}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise ConfigError(f"{file} is not UTF-8; save it as UTF-8") from None
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            raise ConfigError(f"{file} cannot be used: {where and where + ': '}{_first(error)}") from None

    def update(
        self,
        roles: Mapping[str, Role] | None = None,
        *,
        remove: Iterable[str] = (),
        rotate: Iterable[str] = (),
        addresses: Sequence[str] = (),
        tls: bool | None = None,
    ) -> Roster:
        """Make these changes and keep the rest. Every check comes before the first write."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = os.open(self.path, os.O_RDONLY)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX)
                old = self._existing()
                roster = Roster(
                    addresses=list(addresses) or old.addresses,
                    tls=old.tls if tls is None else tls,
                    users=old.changed(roles or {}, remove, rotate),
                )
                self._write(self._files(roster))
            finally:
                os.close(lock)
        except ValidationError as error:
            raise InputError(_first(error)) from None
        except OSError as error:
            raise InputError(f"cannot write {error.filename or self.path}: {error.strerror}") from None
        return roster

    def refresh(self) -> None:
        """A release can need permissions that the one which made the folder did not give."""
        wanted, file = server_config(self.read()), self.server / "nats.conf"
        try:
            if file.read_text(encoding="utf-8") != wanted:
                write_private(file, wanted)
        except OSError as error:
            raise ConfigError(f"cannot bring {file} up to date: {error.strerror}") from None

    def _existing(self) -> Roster:
        if (self.path / _ROSTER).exists():
            return self.read()
        if any(not path.name.startswith(DRAFT) for path in self.path.iterdir()):
            raise InputError(f"{self.path} has other files and no {_ROSTER}; name a new or empty folder")
        return Roster()

    def _files(self, roster: Roster) -> dict[Path, str]:
        files = {
            self.path / _ROSTER: roster.model_dump_json(indent=2) + "\n",
            self.path / ".gitignore": "*\n",
        }
        if roster.tls:
            files |= self._tls_files(roster)
        files[self.server / "nats.conf"] = server_config(roster)
        scheme, trusted = "tls" if roster.tls else "nats", files.get(self.path / _PUBLIC, "")
        for name, user in roster.users.items():
            url = ",".join(f"{scheme}://{name}:{user.secret}@{address}" for address in roster.addresses)
            files[self.user_file(name)] = f"{url}\n{trusted}"
        return files

    def _tls_files(self, roster: Roster) -> dict[Path, str]:
        """The authority is kept, so users' files stay valid. The server's certificate is renewed."""
        file = self.path / _AUTHORITY
        hosts = [address.rpartition(":")[0].strip("[]") for address in roster.addresses]
        try:
            authority = file.read_text("utf-8-sig") if file.exists() else certificates.new_authority()
            certificate, key = certificates.issue(authority, [*hosts, *_LOCAL_HOSTS])
        except (ValueError, TypeError):
            raise ConfigError(f"{file} is damaged; restore it, or move it away for a new authority") from None
        return {
            file: authority,
            self.path / _PUBLIC: certificates.public_part(authority),
            self.server / CERTIFICATE: certificate,
            self.server / KEY: key,
        }

    def _write(self, files: Mapping[Path, str]) -> None:
        # The roster is first, so a folder that a kill left unfinished is still known as ours.
        for path, text in files.items():
            path.parent.mkdir(mode=0o700, exist_ok=True)
            path.parent.chmod(0o700)
            write_private(path, text, sync=path.name in (_ROSTER, _AUTHORITY))
        for stale in set((self.path / "users").glob("*.url")) - set(files):
            stale.unlink()


def _first(error: ValidationError) -> str:
    """Without the value, which may be a secret."""
    return error.errors()[0]["msg"].removeprefix("Value error, ")
