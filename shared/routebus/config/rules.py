"""Execution policy: ordered rules first, then the category switches."""

import dataclasses
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple, Protocol

from pydantic import ConfigDict
from pydantic.dataclasses import dataclass

from routebus.config.conditions import Condition, argument_at
from routebus_contracts.executions import PolicyEffect
from routebus_contracts.specs import EndpointSpec, ToolSpec
from routebus_contracts.subjects import ANONYMOUS

ApprovalMode = Literal["never", "non_read_only", "all"]
_STRICT = ConfigDict(extra="forbid")


class _Call(Protocol):
    @property
    def arguments(self) -> Mapping[str, Any]: ...


class Operation(NamedTuple):
    """What policy knows of an endpoint."""

    route: str
    remote: bool
    read_only: bool | None
    destructive: bool | None


@dataclass(frozen=True, config=_STRICT)
class PolicyRule:
    """`operation` and `caller` are shell-style patterns. `hide` keeps a denied route out of plans."""

    effect: PolicyEffect
    operation: str = "*"
    name: str | None = None
    remote: bool | None = None
    read_only: bool | None = None
    destructive: bool | None = None
    unclassified: bool | None = None
    _: dataclasses.KW_ONLY
    caller: str = "*"
    when: dict[str, Condition] = dataclasses.field(default_factory=dict, hash=False)
    hide: bool = False

    def __post_init__(self) -> None:
        if not self.operation.strip():
            raise ValueError("operation is empty")
        if self.hide and (self.effect != "deny" or self.when):
            raise ValueError('hide goes with effect = "deny" and no conditions')

    def _covers(self, operation: Operation, caller: str) -> bool:
        return (
            fnmatchcase(operation.route, self.operation)
            and fnmatchcase(caller, self.caller)
            and self.remote in (None, operation.remote)
            and self.read_only in (None, operation.read_only)
            and self.destructive in (None, bool(operation.destructive))
            and self.unclassified in (None, operation.read_only is None)
        )


@dataclasses.dataclass(frozen=True)
class PolicyDecision:
    effect: PolicyEffect
    source: Literal["rule", "default"]
    operation: str
    rule_name: str | None = None
    reason: str = ""


@dataclass(frozen=True, config=_STRICT)
class ExecutionPolicy:
    """Local authority for side effects. The first matching rule wins; with none, the switches decide."""

    allow_mutations: bool = False
    allow_destructive: bool = False
    allow_unclassified_remote: bool = False
    approval_mode: ApprovalMode = "never"
    rules: tuple[PolicyRule, ...] = ()

    def evaluate(
        self, tool: ToolSpec, endpoint: EndpointSpec, call: _Call | None = None, *, caller: str = ANONYMOUS
    ) -> PolicyDecision:
        """Resolve authority without executing the call."""
        operation = Operation(
            f"{tool.key}.{endpoint.name}", tool.remote, endpoint.read_only, endpoint.destructive
        )
        return decide(self, operation, caller, call.arguments if call else {})


def decide(
    policy: ExecutionPolicy, operation: Operation, caller: str, arguments: Mapping[str, Any]
) -> PolicyDecision:
    decision = _by_rule(policy, operation, caller, arguments) or _by_default(policy, operation)
    mode = policy.approval_mode
    if decision.effect == "allow" and (
        mode == "all" or (mode == "non_read_only" and not operation.read_only)
    ):
        return dataclasses.replace(decision, effect="require_approval", reason=f"approval_mode is {mode}")
    return decision


def hiding_rule(policy: ExecutionPolicy, operation: Operation, caller: str) -> str | None:
    """The rule that hides the route, unless an earlier one could let some call through."""
    for label, rule in _covering(policy, operation, caller):
        if not (rule.when and rule.effect == "deny"):
            return label if rule.hide else None
    return None


def _covering(policy: ExecutionPolicy, operation: Operation, caller: str) -> Iterator[tuple[str, PolicyRule]]:
    for number, rule in enumerate(policy.rules, 1):
        if rule._covers(operation, caller):
            yield rule.name or f"#{number} ({rule.operation})", rule


def _by_rule(
    policy: ExecutionPolicy, operation: Operation, caller: str, arguments: Mapping[str, Any]
) -> PolicyDecision | None:
    for label, rule in _covering(policy, operation, caller):
        verdicts = {name: test.holds(argument_at(arguments, name)) for name, test in rule.when.items()}
        if False in verdicts.values():
            continue
        if unjudged := [name for name, verdict in verdicts.items() if verdict is None]:
            reason = (
                f"rule {label} cannot judge the argument {unjudged[0]!r}: it is absent or of another kind"
            )
            return PolicyDecision("deny", "rule", operation.route, label, reason)
        return PolicyDecision(rule.effect, "rule", operation.route, label, f"rule {label} says {rule.effect}")
    return None


def _by_default(policy: ExecutionPolicy, operation: Operation) -> PolicyDecision:
    switches = (
        (operation.destructive, "is destructive", "allow_destructive"),
        (operation.read_only is False, "is a write", "allow_mutations"),
        (operation.remote and operation.read_only is None, "is unclassified", "allow_unclassified_remote"),
    )
    for applies, what, switch in switches:
        if applies and not getattr(policy, switch):
            reason = f"{operation.route} {what}; allow it with a policy rule or {switch}"
            return PolicyDecision("deny", "default", operation.route, reason=reason)
    return PolicyDecision("allow", "default", operation.route, reason="no rule or switch forbids it")
