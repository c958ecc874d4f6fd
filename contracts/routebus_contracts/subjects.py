"""Every subject, stream and bucket name."""

import re
from typing import Literal

Operation = Literal["plan", "tools", "feedback", "exec", "result", "explain", "approvals", "unknown"]
"""What a client can ask for, on `routebus.<operation>.<caller>`."""

ANONYMOUS = "anonymous"
"""The caller that has no login. Where there are no identities at all, it may approve its own calls."""

OWNER, AGENT, RELAY = "owner", "agent", "mcp"
"""The users that `routebus up` makes: whoever started it, a client, and `routebus mcp`."""

ANALYZE = "routebus.analyze"
PING = "routebus.ping"
STATUS = "routebus.status"
SEARCHED = "routebus.searched"
WORK = "routebus.work"
DONE = "routebus.done"
DEAD = "routebus.dead"
AUDIT = "routebus.audit"
DECIDE = "routebus.decide"
DECIDED = "routebus.decided"

REGISTRY_BUCKET = "ROUTEBUS_REGISTRY"
LEDGER_BUCKET = "ROUTEBUS_LEDGER"
SLOTS_BUCKET = "ROUTEBUS_SLOTS"
SHELF_BUCKET = "ROUTEBUS_SHELF"
WORK_STREAM = "ROUTEBUS_WORK"
DEAD_STREAM = "ROUTEBUS_DEAD"
AUDIT_STREAM = "ROUTEBUS_AUDIT"
AUDIT_INDEX_STREAM = "ROUTEBUS_AUDIT_INDEX"
DECIDE_STREAM = "ROUTEBUS_DECIDE"

_TOKEN = re.compile(r"[A-Za-z0-9_@-]{1,64}")


def is_token(name: str) -> bool:
    return bool(_TOKEN.fullmatch(name))


def token(name: str) -> str:
    """Return `name` if it is safe as one subject token."""
    if not is_token(name):
        raise ValueError(f"{name[:80]!r} must be 1 to 64 letters, digits, '_', '-' or '@'")
    return name


def request(operation: Operation, caller: str) -> str:
    return f"routebus.{operation}.{token(caller)}"


def caller_of(subject: str) -> str:
    return token(subject.rpartition(".")[2])
