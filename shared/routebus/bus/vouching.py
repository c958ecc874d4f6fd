"""How a request says who it is from, in ways that a client cannot imitate.

NATS lets a client publish only under its own name. It also rewrites the reply subject of every request that
comes from another account, so one that still names an inbox is from a core user: a service or an admin.
"""

import json

import msgspec
from nats.aio.msg import Msg

from routebus.base.errors import ForbiddenError
from routebus.bus.access.permissions import SERVICE_USERS
from routebus_contracts import subjects
from routebus_contracts.callers import HEADER, VOUCHED, Caller


def vouched(operation: subjects.Operation, caller: Caller) -> tuple[str, dict[str, str]]:
    """The subject and the header with which the gateway asks for someone whom it has identified."""
    return f"routebus.{operation}.{VOUCHED}", {HEADER: json.dumps(msgspec.to_builtins(caller))}


def sender_of(message: Msg) -> Caller:
    """Raises `ValueError` if the request names no valid caller."""
    if not message.subject.endswith(f".{VOUCHED}"):
        name = subjects.caller_of(message.subject)
        return Caller(name, admin=name not in SERVICE_USERS and message.reply.startswith(f"_INBOX.{name}."))
    if not message.reply.startswith("_INBOX."):
        raise ForbiddenError("only the gateway may vouch for a caller")
    return msgspec.json.decode((message.headers or {}).get(HEADER, ""), type=Caller)
