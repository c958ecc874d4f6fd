"""The subjects that each role may use. It is all that its code needs, and no more."""

from typing import Literal, NamedTuple, get_args

from routebus_contracts import subjects as s

Role = Literal[
    "client", "approver", "admin", "owner", "relay",
    "worker", "analyzer", "planner", "executor", "gateway", "registry",
]  # fmt: skip
"""An owner is an admin, and a relay a client, that may speak for any caller."""

SERVICE_USERS: dict[str, Role] = {
    "analyzer": "analyzer",
    "planner": "planner",
    "executor": "executor",
    "gateway": "gateway",
    "registry": "registry",
    "decision-worker": "worker",
}

OPERATIONS: tuple[s.Operation, ...] = get_args(s.Operation)
_OF_PLANNER = ("plan", "tools", "feedback")
_OF_APPROVERS = ("approvals", "unknown")

_REGISTRY, _LEDGER, _SLOTS = (f"KV_{name}" for name in (s.REGISTRY_BUCKET, s.LEDGER_BUCKET, s.SLOTS_BUCKET))
_SHELF = f"KV_{s.SHELF_BUCKET}"
_AUDIT = (s.AUDIT_STREAM, s.AUDIT_INDEX_STREAM)
_INBOXES = "_INBOX.>"
_OTHER_ACCOUNTS = "_R_.>"
"""Where the answer goes when the request came from another account."""


class Permissions(NamedTuple):
    publish: list[str]
    subscribe: list[str]


def requests(name: str, role: Role) -> list[str]:
    """The subjects on which this user asks."""
    caller = "*" if role in ("owner", "relay") else s.token(name)
    barred = _OF_APPROVERS if role in ("client", "relay") else ()
    return [f"routebus.{op}.{caller}" for op in OPERATIONS if op not in barred]


def permissions(name: str, role: Role) -> Permissions:
    inbox = f"_INBOX.{name}.>"
    match role:
        case "client" | "approver" | "relay":
            # Alone in its account, so any inbox is its own and any NATS library works unchanged.
            return Permissions(requests(name, role), [_INBOXES])
        case "admin" | "owner":
            storage = ["$JS.API.>", "$JS.SNAPSHOT.>", f"$KV.{s.REGISTRY_BUCKET}.>", f"{s.AUDIT}.registry.>"]
            return Permissions(
                [*requests(name, role), s.PING, *storage], [_INBOXES if role == "owner" else inbox]
            )
        case "worker":
            publish = [f"{s.DECIDED}.>", _OTHER_ACCOUNTS, *_open(s.DECIDE_STREAM), *_pull(s.DECIDE_STREAM)]
            return Permissions(publish, [s.PING, inbox])
        case "analyzer":
            return Permissions([_INBOXES], [s.ANALYZE, s.PING])
        case "registry":  # registers the declared tools when a stack starts
            return Permissions([f"$KV.{s.REGISTRY_BUCKET}.>", s.PING, *_recording(role)], [inbox])
        case "planner":
            return Permissions(
                [s.ANALYZE, s.PING, s.SEARCHED, f"{s.DECIDE}.*", *_serving(role)],
                [
                    *(f"routebus.{op}.*" for op in _OF_PLANNER),
                    *(s.PING, s.STATUS, f"{s.DECIDED}.>", f"$KV.{s.REGISTRY_BUCKET}.v.*", inbox),
                ],
            )
        case "executor":
            return Permissions(
                [
                    *(s.WORK, s.DONE, s.DEAD, s.STATUS, *_serving(role)),
                    *(f"$KV.{s.LEDGER_BUCKET}.>", f"$KV.{s.SLOTS_BUCKET}.>", f"$KV.{s.SHELF_BUCKET}.>"),
                    *_open(_LEDGER, _SLOTS, _SHELF, s.WORK_STREAM, s.DEAD_STREAM),
                    *_get(_LEDGER, _SLOTS, _SHELF),
                    *(f"$JS.API.STREAM.MSG.DELETE.{stream}" for stream in (_SLOTS, _SHELF)),
                    *_pull(s.WORK_STREAM),
                ],
                [
                    *(f"routebus.{op}.*" for op in OPERATIONS if op not in _OF_PLANNER),
                    *(s.PING, s.DONE, s.SEARCHED, inbox),
                ],
            )
        case "gateway":
            return Permissions(
                [
                    *(f"routebus.{op}.*" for op in OPERATIONS),
                    *(s.PING, _INBOXES, *_open(_REGISTRY), *_get(_REGISTRY)),
                    *(f"$JS.API.STREAM.INFO.{stream}" for stream in _AUDIT),
                    *_scan(*_AUDIT),
                ],
                [s.PING, inbox],
            )


def _serving(role: str) -> list[str]:
    return [_INBOXES, _OTHER_ACCOUNTS, "$JS.API.INFO", *_recording(role)]


def _recording(role: str) -> list[str]:
    """Read the registry, and write and index this role's own events."""
    return [f"{s.AUDIT}.{role}.>", *_open(_REGISTRY, *_AUDIT), *_get(_REGISTRY), *_scan(*_AUDIT)]


def _open(*streams: str) -> list[str]:
    """Whichever service starts first creates a stream. None can change, purge or delete one."""
    return [f"$JS.API.STREAM.{verb}.{stream}" for stream in streams for verb in ("INFO", "CREATE")]


def _get(*streams: str) -> list[str]:
    return [f"$JS.API.STREAM.MSG.GET.{stream}" for stream in streams]


def _scan(*streams: str) -> list[str]:
    calls = ("CREATE.{}", "MSG.NEXT.{}.*", "DELETE.{}.*")
    return [*_get(*streams), *(f"$JS.API.CONSUMER.{c.format(stream)}" for stream in streams for c in calls)]


def _pull(stream: str) -> list[str]:
    verbs = ("CREATE", "DURABLE.CREATE", "INFO", "MSG.NEXT")
    return ["$JS.ACK.>", *(f"$JS.API.CONSUMER.{verb}.{stream}.>" for verb in verbs)]
