"""Execution policy: ordered rules, with their conditions on arguments, then the category switches."""

import dataclasses
import json
import operator
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple, Protocol, Self

from pydantic import ConfigDict, StrictBool, StrictFloat, StrictInt, StrictStr, model_validator
from pydantic.dataclasses import dataclass

from routebus.config.groups import CallerPattern, names
from routebus_contracts.callers import Caller
from routebus_contracts.executions import PolicyEffect
from routebus_contracts.specs import EndpointSpec, ToolSpec
from routebus_contracts.strict import StrictModel
from routebus_contracts.subjects import ANONYMOUS

Scalar = StrictStr | StrictBool | StrictInt | StrictFloat
Number = StrictInt | StrictFloat

_UNMET_SHOWN = 3
_BOUNDS = {"below": operator.lt, "at_most": operator.le, "above": operator.gt, "at_least": operator.ge}


def _kind(value: object) -> type:
    return float if type(value) in (int, Decimal) else type(value)


class Condition(StrictModel):
    """Every test that is set must hold. `matches` is a shell-style pattern."""

    one_of: list[Scalar] | None = None
    none_of: list[Scalar] | None = None
    matches: str | None = None
    below: Number | None = None
    at_most: Number | None = None
    above: Number | None = None
    at_least: Number | None = None

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if all(test is None for _, test in self):
            raise ValueError(f"give at least one of {', '.join(type(self).model_fields)}")
        return self

    def holds(self, value: object) -> bool | None:
        """`None` when the value is absent or of a kind that a test cannot judge."""
        verdicts = [_judge(name, test, value) for name, test in self if test is not None]
        return None if None in verdicts else all(verdicts)

    def __str__(self) -> str:
        tests = {
            name.replace("_", " ").replace("matches", "like"): test for name, test in self if test is not None
        }
        return " and ".join(
            f"{name} {json.dumps(test, ensure_ascii=False)[:200]}" for name, test in tests.items()
        )


def _judge(name: str, test: Any, value: Any) -> bool | None:
    if name in _BOUNDS:
        return _BOUNDS[name](value, test) if _kind(value) is float and value == value else None
    if name == "matches":
        # "docs/../secrets" matches "docs/*" and is not under docs.
        judgeable = isinstance(value, str) and ".." not in value.replace("\\", "/").split("/")
        return fnmatchcase(value, test) if judgeable else None
    comparable = [item for item in test if _kind(item) is _kind(value)]
    if value is None or (test and not comparable):
        return None
    return (value in comparable) == (name == "one_of")


def argument_at(arguments: Mapping[str, Any], name: str) -> object:
    """The argument of that name, else the value at that dotted path, else `None`."""
    if name in arguments:
        return arguments[name]
    value: object = arguments
    for key in name.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


ApprovalMode = Literal["never", "non_read_only", "all"]
_STRICT = ConfigDict(extra="forbid")


class _Call(Protocol):
    @property
    def arguments(self) -> Mapping[str, Any]: ...


class RouteFacts(NamedTuple):
    """What policy knows of an endpoint."""

    route: str
    remote: bool
    read_only: bool | None
    destructive: bool | None


@dataclass(frozen=True, config=_STRICT)
class PolicyRule:
    """`operation` and `caller` are shell-style patterns. `hide` keeps a denied route out of plans.

    `approvers` may decide the calls that this rule covers; with none, any approver may.
    """

    effect: PolicyEffect
    operation: str = "*"
    name: str | None = None
    remote: bool | None = None
    read_only: bool | None = None
    destructive: bool | None = None
    unclassified: bool | None = None
    _: dataclasses.KW_ONLY
    caller: CallerPattern = "*"
    approvers: tuple[CallerPattern, ...] = ()
    when: dict[str, Condition] = dataclasses.field(default_factory=dict, hash=False)
    hide: bool = False

    def __post_init__(self) -> None:
        if not self.operation.strip():
            raise ValueError("operation is empty")
        if self.hide and (self.effect != "deny" or self.when):
            raise ValueError('hide goes with effect = "deny" and no conditions')
        if self.approvers and self.effect != "require_approval":
            raise ValueError('approvers goes with effect = "require_approval"')

    def _covers(self, operation: RouteFacts, caller: Caller) -> bool:
        return (
            fnmatchcase(operation.route, self.operation)
            and names(self.caller, caller)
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
    approvers: tuple[str, ...] = dataclasses.field(default=(), kw_only=True)


@dataclass(frozen=True, config=_STRICT)
class ExecutionPolicy:
    """Local authority for side effects. The first matching rule wins; with none, the switches decide."""

    allow_mutations: bool = False
    allow_destructive: bool = False
    allow_unclassified_remote: bool = False
    approval_mode: ApprovalMode = "never"
    rules: tuple[PolicyRule, ...] = ()

    def evaluate(
        self,
        tool: ToolSpec,
        endpoint: EndpointSpec,
        call: _Call | None = None,
        *,
        caller: str = ANONYMOUS,
        groups: Iterable[str] = (),
    ) -> PolicyDecision:
        """Resolve authority without executing the call."""
        operation = RouteFacts(
            f"{tool.key}.{endpoint.name}", tool.remote, endpoint.read_only, endpoint.destructive
        )
        return decide(self, operation, Caller(caller, tuple(groups)), call.arguments if call else {})


def decide(
    policy: ExecutionPolicy, operation: RouteFacts, caller: Caller, arguments: Mapping[str, Any]
) -> PolicyDecision:
    unmet: list[str] = []
    decision = _by_rule(policy, operation, caller, arguments, unmet) or _by_default(policy, operation)
    if unmet and decision.effect != "allow":
        decision = dataclasses.replace(decision, reason="; ".join([*unmet[:_UNMET_SHOWN], decision.reason]))
    mode = policy.approval_mode
    if decision.effect == "allow" and (
        mode == "all" or (mode == "non_read_only" and not operation.read_only)
    ):
        return dataclasses.replace(decision, effect="require_approval", reason=f"approval_mode is {mode}")
    return decision


def hiding_rule(policy: ExecutionPolicy, operation: RouteFacts, caller: Caller) -> str | None:
    """The rule that hides the route, unless an earlier one could let some call through."""
    for label, rule in _covering(policy, operation, caller):
        if not (rule.when and rule.effect == "deny"):
            return label if rule.hide else None
    return None


def may_pass(policy: ExecutionPolicy, operation: RouteFacts, caller: Caller) -> bool:
    """Whether some call on the route could be sent, with the right arguments or an approval."""
    for _, rule in _covering(policy, operation, caller):
        if not (rule.when and rule.effect == "deny"):
            return rule.effect != "deny"
    return _by_default(policy, operation).effect != "deny"


def _covering(
    policy: ExecutionPolicy, operation: RouteFacts, caller: Caller
) -> Iterator[tuple[str, PolicyRule]]:
    for number, rule in enumerate(policy.rules, 1):
        if rule._covers(operation, caller):
            yield rule.name or f"#{number} ({rule.operation})", rule


def _by_rule(
    policy: ExecutionPolicy,
    operation: RouteFacts,
    caller: Caller,
    arguments: Mapping[str, Any],
    unmet: list[str],
) -> PolicyDecision | None:
    """`unmet` gets the conditions that kept a rule from letting the call through. No reason holds a value."""
    for label, rule in _covering(policy, operation, caller):
        verdicts = {name: test.holds(argument_at(arguments, name)) for name, test in rule.when.items()}
        if False in verdicts.values():
            if rule.effect != "deny":
                failed = [f"{name} to be {rule.when[name]}" for name in verdicts if verdicts[name] is False]
                unmet.append(f"rule {label} needs {' and '.join(failed)}")
            continue
        if unjudged := [name for name, verdict in verdicts.items() if verdict is None]:
            reason = (
                f"rule {label} cannot judge the argument {unjudged[0]!r}: it is absent or of another kind"
            )
            return PolicyDecision("deny", "rule", operation.route, label, reason)
        met = " and ".join(f"{name} is {test}" for name, test in rule.when.items())
        reason = f"rule {label} says {rule.effect}" + (f" when {met}" if met else "")
        return PolicyDecision(rule.effect, "rule", operation.route, label, reason, approvers=rule.approvers)
    return None


def _by_default(policy: ExecutionPolicy, operation: RouteFacts) -> PolicyDecision:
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
