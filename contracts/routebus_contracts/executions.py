"""Calls to run, their results, and the approvals that some of them wait for."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

import msgspec

from routebus_contracts.base import FORMAT, Message
from routebus_contracts.jsontext import from_json, to_json
from routebus_contracts.plans import MAX_CALLS, EvidenceRequirements, Unplaced
from routebus_contracts.selections import MAX_LOOKUPS, Lookup, Select

Status = Literal["ok", "failed", "denied", "pending_approval", "not_sent", "unknown"]
PolicyEffect = Literal["allow", "deny", "require_approval"]
ApprovalState = Literal["pending", "approved", "rejected", "expired"]
Id = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9_-]{1,80}$")]
CONDITION_NOT_MET = "condition_not_met"
LATER_CALL_REFUSED = "later_call_refused"


class Problem(Message, kw_only=True, omit_defaults=True):
    """`status` and `body` are an upstream tool's own, size-limited and with secrets removed."""

    code: str
    message: str
    status: int | None = None
    body: Any = None


class ErrorReply(Message, kw_only=True):
    error: Problem
    format: int = FORMAT


class CallRequest(Message, kw_only=True, omit_defaults=True):
    """A plan's call decodes as this. Without a fingerprint, the endpoint is called as it is now.

    `all` fetches every page of a list. `cursor` is an earlier result's `page.next`.
    """

    route: str = ""
    tool: str = ""
    endpoint: str = ""
    arguments: dict[str, Any] = {}
    fields: list[str] = []
    lookups: Annotated[list[Lookup], msgspec.Meta(max_length=MAX_LOOKUPS)] = []
    condition: Lookup | None = None
    select: Select | None = None
    all: bool = False
    cursor: str | None = None
    schema_fingerprint: str | None = None
    required_evidence: EvidenceRequirements = msgspec.field(default_factory=EvidenceRequirements)
    field_evidence: dict[str, EvidenceRequirements] = {}

    def __post_init__(self) -> None:
        if self.tool and self.endpoint:
            self.route, self.tool, self.endpoint = f"{self.tool}.{self.endpoint}", "", ""
        if not self.route:
            raise ValueError("a call needs a route, or a tool and an endpoint")


class ExecutionRequest(Message, kw_only=True, omit_defaults=True):
    """A whole plan decodes as this too, with its `id` taken for `plan_id`. One with `unplaced` is refused.

    `keyless` says that the caller gave no key of its own, so this may repeat a write whose answer it never
    got. `asked` is a digest of the words that were planned. `cancel` calls off the same request, sent before.
    `resent` marks a keyless request that is sent again, so that a read under way is not made twice.
    `made_at`, `wait` and `whole` are as in a `ResultRequest`.
    `search` is the id of the search that offered the route. Any other text, such as `latest`, stands for the
    caller's last search that did.
    """

    calls: Annotated[list[CallRequest], msgspec.Meta(min_length=1, max_length=MAX_CALLS)]
    unplaced: list[Unplaced] = []
    id: Id | None = None
    plan_id: Id | None = None
    search: Annotated[str, msgspec.Meta(max_length=100)] = ""
    idempotency_key: Annotated[str, msgspec.Meta(min_length=1, max_length=512)] | None = None
    keyless: bool = False
    asked: Id | None = None
    cancel: bool = False
    resent: bool = False
    made_at: float | None = None
    wait: Annotated[float, msgspec.Meta(gt=0)] | None = None
    whole: bool = False
    deadline: float | None = None
    format: int = FORMAT

    def __post_init__(self) -> None:
        self.plan_id, self.id = self.plan_id or self.id, None


class Page(Message, kw_only=True, omit_defaults=True):
    """`more` is false only at the list's known end. `next` is a cursor; `total` counts the whole list."""

    more: bool
    next: str | None = None
    total: int | None = None


class CallResult(Message, kw_only=True):
    """`arguments` are those that were sent, after look-ups and with sensitive values redacted.

    `content` has the MCP blocks that came beside structured `data` or an error's text, as they were written.
    """

    route: str
    status: Status
    data: Any = None
    content: list[dict[str, Any]] = []
    error: Problem | None = None
    warnings: list[str] = []
    approval_id: str | None = None
    page: Page | None = None
    headers: dict[str, str] = {}
    arguments: dict[str, Any] | None = None

    @property
    def served(self) -> bool:
        """Whether the call did as it was asked, which under a false condition is to do nothing."""
        return self.status == "ok" or (self.error is not None and self.error.code == CONDITION_NOT_MET)

    def split(self) -> tuple[Self, bytes]:
        """Without what may be large, and that as JSON: `data`, or with blocks the pair `[data, content]`."""
        rest = self.model_copy(update={"data": None, "content": [{"type": "in_parts"}] * bool(self.content)})
        return rest, to_json([self.data, self.content] if self.content else self.data)

    def join(self, text: bytes) -> None:
        """Undo `split`."""
        self.data, self.content = from_json(text) if self.content else (from_json(text), [])


class Execution(Message, kw_only=True):
    """`repeated` marks the outcome of an earlier, identical request whose answer the caller never got."""

    id: str
    plan_id: str | None = None
    results: list[CallResult] = []
    repeated: bool = False
    format: int = FORMAT

    @property
    def decisive(self) -> CallResult:
        """The result that stopped the plan. If none did, the last that is `ok`, or else the last."""
        stopped = [result for result in self.results if not result.served]
        causes = [r for r in stopped if not (r.error and r.error.code == LATER_CALL_REFUSED)] or stopped
        return causes[0] if causes else ([r for r in self.results if r.status == "ok"] or self.results)[-1]

    @property
    def partly_done(self) -> str:
        """What became of each call, if some were done and others not; else nothing."""
        if all(r.served for r in self.results) or not any(r.status == "ok" for r in self.results):
            return ""
        words = {"ok": "was done", "unknown": "may have been done", "pending_approval": "awaits approval"}
        fates = (
            f"call {n} ({r.route}) {words.get(r.status, 'was not')}" for n, r in enumerate(self.results, 1)
        )
        return f"partly done: {', '.join(fates)}"


class Delivery(Execution, kw_only=True):
    """An execution for a request with `whole`. Its `id` is empty if `asked` found none.

    `parts` says for each result in how many pieces its data must be fetched, and `part` is one of those.
    `reads` numbers the calls that wrote nothing. `receipt` asks for one. `calls` and `registry_version` are
    those of the plan that `asked` found.
    """

    parts: list[int] = []
    reads: list[int] = []
    part: bytes = b""
    receipt: bool = False
    calls: list[CallRequest] = []
    registry_version: int = 0

    @property
    def execution(self) -> Execution:
        return Execution(id=self.id, plan_id=self.plan_id, results=self.results, repeated=self.repeated)


class ResultRequest(Message, kw_only=True, omit_defaults=True):
    """Names an execution or a call by `id`, or by `asked` and any key, as in the request that made it.

    `part` asks for one piece of a call's large data, and `receipt` says that the answer reached the caller.
    `made_at` is when the caller asked for that answer: its tries from before then are not new calls.
    After `wait` seconds the answer is `in_progress`. With `whole`, the answer is a `Delivery`.
    """

    id: Id | None = None
    asked: Id | None = None
    idempotency_key: Annotated[str, msgspec.Meta(min_length=1, max_length=512)] | None = None
    part: Annotated[int, msgspec.Meta(ge=0)] | None = None
    receipt: bool = False
    made_at: float | None = None
    wait: Annotated[float, msgspec.Meta(gt=0)] | None = None
    whole: bool = False
    deadline: float | None = None
    format: int = FORMAT


class Ruling(Message, kw_only=True):
    """What policy says to one call. With no `approvers`, any approver may decide it."""

    route: str
    effect: PolicyEffect
    rule: str | None = None
    reason: str = ""
    approvers: list[str] = []
    policy_version: str = ""
    format: int = FORMAT


class Meaning(Message, kw_only=True):
    """What a looked-up argument stands for. There is no `value` where it is sensitive, or only a part."""

    argument: str
    value: Any = None
    meaning: str


class Approval(Message, kw_only=True):
    """Permission for one exact call, good once. Sensitive arguments are shown redacted.

    `request` holds the words that the call was planned from, if it was planned. `description`, `read_only`
    and `destructive` are the route's.
    """

    id: str
    execution_id: str
    caller: str
    route: str
    arguments: dict[str, Any]
    schema_fingerprint: str
    rule: str | None = None
    approvers: list[str] = []
    policy_version: str = ""
    groups: tuple[str, ...] = ()
    redacted: list[str] = []
    request: str | None = None
    looked_up: list[Meaning] = []
    description: str = ""
    read_only: bool | None = None
    destructive: bool | None = None
    requested_at: datetime
    expires_at: datetime
    state: ApprovalState = "pending"
    decided_by: str | None = None
    note: str = ""


class ApprovalsRequest(Message, kw_only=True):
    """`after` is the `next` of an earlier page. `void` is for a store that was restored from a backup."""

    action: Literal["list", "show", "approve", "reject", "void"] = "list"
    id: Id | None = None
    after: Annotated[str, msgspec.Meta(max_length=200)] = ""
    note: Annotated[str, msgspec.Meta(max_length=2_000)] = ""
    deadline: float | None = None
    format: int = FORMAT


class Approvals(Message, kw_only=True):
    """The oldest of the `total` pending approvals that this caller may decide.

    Or else the one shown or just decided, with its execution unless that is still running.
    """

    approvals: list[Approval] = []
    total: int = 0
    next: str | None = None
    execution: Execution | None = None
    format: int = FORMAT


class UnknownCall(Message, kw_only=True):
    id: str
    execution_id: str
    caller: str
    route: str
    arguments: dict[str, Any]
    accepted_at: datetime


class UnknownRequest(Message, kw_only=True):
    """Without an id, lists the calls that ended `unknown`. With one, records what really happened."""

    id: Id | None = None
    status: Literal["ok", "failed", "not_sent"] | None = None
    note: Annotated[str, msgspec.Meta(max_length=2_000)] = ""
    deadline: float | None = None
    format: int = FORMAT


class UnknownCalls(Message, kw_only=True):
    calls: list[UnknownCall] = []
    total: int = 0
    format: int = FORMAT


class Work(Message, kw_only=True):
    """On the executors' queue: run this accepted execution, beginning no call after `deadline`."""

    id: Id
    deadline: float
    format: int = FORMAT


class DeadLetter(Message, kw_only=True):
    """A queue message that no executor could handle, with its first 4 KiB."""

    at: datetime
    reason: str
    body: str
    format: int = FORMAT


def split_call_id(call_id: str) -> tuple[str, int] | None:
    execution_id, _, index = call_id.rpartition("-")
    return (execution_id, int(index)) if "-" in execution_id and index.isdecimal() else None
