"""Checks before the stack starts with identities, or without them."""

import shlex
from collections.abc import Callable
from pathlib import Path

from routebus.base.errors import InputError
from routebus.bus.access.folder import AccessFolder
from routebus.bus.access.server_config import CORE

_NO_ACCOUNT = "$G"


def require_matching_data(store: Path, access: AccessFolder | None) -> None:
    """NATS keeps streams by account: started the other way, it would show an empty registry and ledger."""
    without, with_ = (store / "jetstream" / account for account in (_NO_ACCOUNT, CORE))
    if access is None and with_.exists():
        raise InputError(f"{store.parent} was used with --access; give it again, or choose another --data")
    if access and without.exists() and not with_.exists():
        raise InputError(
            f"{store.parent} was used without --access; choose another --data, or keep its registry and log "
            f"with `{shlex.join(['mv', str(without), str(with_)])}`"
        )


def server_url(access: AccessFolder, port: int, notify: Callable[[str], None]) -> str:
    roster, address = access.read(), f"127.0.0.1:{port}"
    if not {address, f"localhost:{port}"} & set(roster.addresses):
        notify(f"users' files name {roster.addresses[0]}; connect here with file:FILE?address={address}")
    return f"{'tls' if roster.tls else 'nats'}://{address}"
