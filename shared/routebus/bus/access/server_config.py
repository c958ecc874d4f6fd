"""The text of nats.conf.

NATS checks no reply subject, and whoever answers a request writes to it. Permissions cannot stop that, but an
account can: the answer lands in the asker's own. So each client has an account to itself, which imports only
that client's subjects. In a shared one, an answer could be steered onto another caller's imported subject.
"""

import json
from typing import Any

from routebus.bus.access.permissions import OPERATIONS, permissions, requests
from routebus.bus.access.roster import Roster, User
from routebus_contracts import subjects

CORE, WORKERS, _GUESTS = "CORE", "WORKERS", "GUESTS"
CERTIFICATE, KEY = "certificate.pem", "key.pem"

_LONGEST_ANSWER = "61m"
"""A call may take an hour, and by default the way back to its account is forgotten after two minutes."""

_NOWHERE = "routebus.nowhere"
"""NATS wires JetStream's API into any account that does not import it; an answer could be aimed there."""


def server_config(roster: Roster) -> str:
    # A claim that a power cut lost would let a write be sent twice, so every write reaches the disk first.
    settings: dict[str, Any] = {"host": "127.0.0.1", "jetstream": {"sync_interval": "always"}}
    settings["accounts"] = accounts = _accounts(roster)
    if any(user.role == "owner" for user in roster.users.values()):
        accounts[_GUESTS], settings["no_auth_user"] = _guests(), subjects.ANONYMOUS
    if roster.tls:
        settings["tls"] = {"cert_file": CERTIFICATE, "key_file": KEY, "timeout": 10}
    lines = [f"{key}: {json.dumps(value, indent=2)}" for key, value in settings.items()]
    return "\n".join(
        ["# Written by `routebus nats-config`, which replaces it. It holds secrets.", *lines, ""]
    )


def _accounts(roster: Roster) -> dict[str, Any]:
    decide, decided = f"{subjects.DECIDE}.*", f"{subjects.DECIDED}.>"
    accounts: dict[str, Any] = {
        CORE: {
            "jetstream": "enabled",
            "exports": [
                {"service": _NOWHERE},
                *(
                    {"service": f"routebus.{op}.*", "response_threshold": _LONGEST_ANSWER}
                    for op in OPERATIONS
                ),
            ],
            "imports": [
                _from(WORKERS, "service", decide),
                _from(WORKERS, "service", subjects.PING),
                _from(WORKERS, "stream", decided),
            ],
            "users": [],
        },
        WORKERS: {
            "jetstream": {"max_file": 0, "max_streams": 1},
            "exports": [
                {"service": decide, "accounts": [CORE]},
                {"service": subjects.PING, "accounts": [CORE], "response_type": "stream"},
                {"stream": decided, "accounts": [CORE]},
            ],
            "users": [],
        },
    }
    for name, user in sorted(roster.users.items()):
        if user.role in ("client", "approver", "relay"):
            accounts[f"CLIENT_{name}"] = _apart(requests(name, user.role), _user(name, user))
        else:
            accounts[WORKERS if user.role == "worker" else CORE]["users"].append(_user(name, user))
    return accounts


def _apart(asks: list[str], user: dict[str, Any]) -> dict[str, Any]:
    imports = [_from(CORE, "service", subject) for subject in asks]
    return {"imports": [*imports, _from(CORE, "service", _NOWHERE) | {"to": "$JS.API.INFO"}], "users": [user]}


def _guests() -> dict[str, Any]:
    """Under `up`, a connection with no login may ask for plans."""
    asks = [subjects.request("plan", subjects.ANONYMOUS)]
    may = {"publish": {"allow": asks}, "subscribe": {"allow": ["_INBOX.>"]}}
    return _apart(asks, {"user": subjects.ANONYMOUS, "permissions": may})


def _from(account: str, kind: str, subject: str) -> dict[str, Any]:
    return {kind: {"account": account, "subject": subject}}


def _user(name: str, user: User) -> dict[str, Any]:
    may = permissions(name, user.role)
    publish = {"allow": may.publish}
    if user.role in ("gateway", "relay"):  # they speak for any caller that has a name
        publish["deny"] = [subjects.request(operation, subjects.ANONYMOUS) for operation in OPERATIONS]
    return {
        "user": name,
        "password": user.secret,
        "permissions": {"publish": publish, "subscribe": {"allow": may.subscribe}},
    }
