"""The Ed25519 key that signs a writer's records."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from routebus.base.errors import ConfigError
from routebus.config.audit import AuditConfig


def key_path(config: AuditConfig) -> Path:
    if config.key_file:
        return Path(config.key_file)
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "routebus" / "audit.key"


def public_key(key: Ed25519PrivateKey) -> str:
    return key.public_key().public_bytes_raw().hex()


def load_key(config: AuditConfig) -> Ed25519PrivateKey:
    """Read the signing key, making it first if there is none."""
    path = key_path(config)
    try:
        if not path.exists():
            _create(path)
        text = path.read_text(encoding="utf-8-sig")
        key = serialization.load_pem_private_key(text.encode(), password=None)
    except OSError as error:
        raise ConfigError(
            f"cannot use the audit key {path}: {error.strerror}; set a writable key_file under [audit]"
        ) from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise ConfigError(
            f"{path} is not an unencrypted Ed25519 key in UTF-8 PEM; restore it, or remove it for a new one"
        )
    return key


def _create(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    pem = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        draft.write(pem)
        draft.flush()
        os.fsync(draft.fileno())
        # A link appears whole and never replaces, so racing processes all end up with the winner's key.
        with suppress(FileExistsError):
            os.link(draft.name, path)
