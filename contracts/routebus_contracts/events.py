"""What the audit log records. An event's `id` is the plan or execution that it belongs to."""

from typing import Any, Literal

import msgspec

from routebus_contracts.base import Message
from routebus_contracts.decisions import DecisionResult
from routebus_contracts.executions import ApprovalState, Problem, Status
from routebus_contracts.plans import ExecutionPlan, PlanRequest
from routebus_contracts.questions import Exchange
from routebus_contracts.selections import Lookup


class Event(Message, kw_only=True, omit_defaults=True):
    id: str
    caller: str
    policy_version: str = ""


class Planned(Event, kw_only=True, tag="planned"):
    """All that planning read and returned. Policy, settings and reach are in `Configured` events.

    `groups` are those that an identity provider gave the caller.
    """

    groups: tuple[str, ...] = ()
    request: PlanRequest
    registry_version: int
    settings_version: str
    reach_version: str = ""
    ranking_version: str
    exchanges: list[Exchange] = []
    plan: ExecutionPlan | None = None
    error: Problem | None = None
    redacted: list[str] = []
    seconds: float = 0.0


class Refused(Event, kw_only=True, tag="refused"):
    """A request that was turned away before it became a plan or an execution."""

    operation: str
    error: Problem


class CallEvent(Event, kw_only=True):
    """About call number `index` of an execution. `search` is the plan that had offered a call's route."""

    plan_id: str | None = None
    search: str | None = None
    index: int = 0
    route: str


class Checked(CallEvent, kw_only=True, tag="checked"):
    """Policy's word on a valid call, stored before anything is sent.

    `purpose` marks a read that the executor made for call `index`: `route` is then that read's.
    """

    groups: tuple[str, ...] = ()
    arguments: dict[str, Any] = {}
    redacted: list[str] = []
    schema_fingerprint: str
    registry_version: int
    effect: Literal["allow", "deny", "require_approval"]
    rule: str | None = None
    reason: str = ""
    purpose: Literal["lookup", "condition", "page"] | None = None


class LookedUp(CallEvent, kw_only=True, tag="looked_up"):
    """What a look-up for call `index` found. For a condition, `value` says whether it held."""

    lookup: Lookup
    value: Any = None
    condition: bool = False


class ApprovalChanged(CallEvent, kw_only=True, tag="approval"):
    approval_id: str
    state: ApprovalState
    by: str | None = None
    note: str = ""


class Finished(CallEvent, kw_only=True, tag="finished"):
    """A call's outcome, without its data. After a crash it may be stored twice; the two agree.

    `late` marks a result that came after the call had been declared `unknown`; `settled_by`, an operator's.
    """

    status: Status
    error: Problem | None = None
    rule: str | None = None
    warnings: list[str] = []
    response_bytes: int = 0
    returned_bytes: int = 0
    seconds: float = 0.0
    late: bool = False
    settled_by: str | None = None
    note: str = ""


class RegistryChanged(Event, kw_only=True, tag="registry"):
    """`caller` is the author."""

    registry_version: int
    action: str
    put: list[str] = []
    removed: list[str] = []


class Configured(Event, kw_only=True, tag="configured"):
    """A service began to use this content; `id` is its version and `caller` its author."""

    kind: Literal["policy", "settings", "reach"]
    content: dict[str, Any]


class Shadowed(Event, kw_only=True, tag="shadowed"):
    """A shadow backend's answer to the plan's exchange number `exchange`. It had no authority."""

    backend: str
    exchange: int
    result: DecisionResult | None = None
    error: str | None = None
    seconds: float = 0.0


class FeedbackGiven(Event, kw_only=True, tag="feedback"):
    correct: bool
    route: str | None = None


AnyEvent = (
    Planned
    | Refused
    | Checked
    | LookedUp
    | ApprovalChanged
    | Finished
    | RegistryChanged
    | Configured
    | Shadowed
    | FeedbackGiven
)

RECORD_FORMAT = 1


class Link(Message, kw_only=True):
    """Names one record of one writer's chain."""

    writer: str
    sequence: int
    digest: str


class Seal(Message, kw_only=True, omit_defaults=True):
    """A record's place in its writer's chain. `at` is in microseconds since the Unix epoch.

    `previous` is the digest of the writer's last record. A chain's first record has `after` instead, naming
    an earlier record of another chain. `key` is an Ed25519 public key, and `signature` signs the digest.
    """

    format: int
    writer: str
    sequence: int
    at: int
    previous: str = ""
    after: Link | None = None
    key: str
    signature: bytes = b""


class Record(Message, kw_only=True):
    """What is stored: events that were written together, each an `AnyEvent` in the bytes that were signed."""

    seal: Seal
    events: list[msgspec.Raw]
