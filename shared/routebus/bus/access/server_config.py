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

CORE, WORKERS = "CORE", "WORKERS"
CERTIFICATE, KEY = "certificate.pem", "key.pem"

_LONGEST_ANSWER = "61m"
"""A call may take an hour, and by default the way back to its account is forgotten after two minutes."""

_NOWHERE = "routebus.nowhere"
"""NATS wires JetStream's API into any account that does not import it; an answer could be aimed there."""


def server_config(roster: Roster) -> str:
    # Were JetStream turned on only by the flag -js, a reload would shut it down.
    settings: dict[str, Any] = {"host": "127.0.0.1", "jetstream": "enabled", "accounts": _accounts(roster)}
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
        if user.role in ("client", "approver"):
            imports = [_from(CORE, "service", subject) for subject in requests(name, user.role)]
            imports.append(_from(CORE, "service", _NOWHERE) | {"to": "$JS.API.INFO"})
            accounts[f"CLIENT_{name}"] = {"imports": imports, "users": [_user(name, user)]}
        else:
            accounts[WORKERS if user.role == "worker" else CORE]["users"].append(_user(name, user))
    return accounts


def _from(account: str, kind: str, subject: str) -> dict[str, Any]:
    return {kind: {"account": account, "subject": subject}}


def _user(name: str, user: User) -> dict[str, Any]:
    may = permissions(name, user.role)
    publish = {"allow": may.publish}
    if user.role == "gateway":  # it speaks for any caller but the one who may approve its own calls
        publish["deny"] = [subjects.request(operation, subjects.ANONYMOUS) for operation in OPERATIONS]
    return {
        "user": name,
        "password": user.secret,
        "permissions": {"publish": publish, "subscribe": {"allow": may.subscribe}},
    }
