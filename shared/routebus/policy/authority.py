"""The policy in force, with the local reclassifications that it is applied to."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import Any, Self

from routebus.catalog.overrides import effects
from routebus.catalog.reach import covers
from routebus.catalog.routes import Route
from routebus.config.groups import any_names, groups_named, with_groups
from routebus.config.load import Config
from routebus.config.planning import RouteSettings
from routebus.config.policy import PolicyConfig
from routebus.config.rules import PolicyDecision, RouteFacts, decide, hiding_rule, may_pass
from routebus_contracts.base import Json, digest
from routebus_contracts.callers import Caller
from routebus_contracts.discovery import Reach
from routebus_contracts.executions import Ruling
from routebus_contracts.strict import StrictModel


class _Content(StrictModel):
    policy: PolicyConfig = PolicyConfig()
    routes: dict[str, RouteSettings] = {}
    groups: dict[str, list[str]] = {}
    callers: dict[str, list[str]] = {}


class Authority:
    """`callers` holds, for a tool that is not for everyone, who may use it."""

    def __init__(
        self,
        policy: PolicyConfig,
        routes: Mapping[str, RouteSettings],
        groups: Mapping[str, list[str]] | None = None,
        callers: Mapping[str, list[str]] | None = None,
    ) -> None:
        self.policy, self._callers = policy, dict(callers or {})
        self.with_groups = lru_cache(4_096)(partial(with_groups, groups=groups or {}))
        self.routes = {
            pattern: RouteSettings(read_only=s.read_only, destructive=s.destructive, sensitive=s.sensitive)
            for pattern, s in routes.items()
            if s.sensitive or (s.read_only, s.destructive) != (None, None)
        }
        content = _Content(
            policy=policy, routes=self.routes, groups=dict(groups or {}), callers=self._callers
        )
        self.content: Json = content.model_dump(mode="json", exclude_defaults=True)
        # The order of route patterns matters, and a digest sorts keys.
        self.version = f"policy-{digest([self.content, list(self.routes)])[:16]}"
        self.hides = bool(callers) or any(rule.hide for rule in policy.rules)

    @classmethod
    def from_config(cls, config: Config) -> Self:
        callers = {key: tool.callers for key, tool in config.tools.items() if tool.callers is not None}
        return cls(config.policy, config.routes, config.groups, callers)

    @classmethod
    def from_content(cls, content: Json) -> Self:
        parsed = _Content.model_validate(content)
        return cls(parsed.policy, parsed.routes, parsed.groups, parsed.callers)

    def among(self, patterns: Iterable[str], caller: Caller) -> bool:
        return any_names(patterns, self.with_groups(caller))

    def admits(self, tool: str, caller: Caller) -> bool:
        return tool not in self._callers or self.among(self._callers[tool], caller)

    def groups_on(self, tool: str, caller: Caller) -> tuple[str, ...]:
        """The groups for which a caller uses a tool: those that its `callers` names, or else all."""
        caller = self.with_groups(caller)
        named = [group for pattern in self._callers.get(tool, ()) for group in groups_named(pattern, caller)]
        return tuple(named) or caller.groups

    def operation(self, route: Route) -> RouteFacts:
        # A registry entry cannot pass a network call off as local.
        remote = route.tool.remote or route.tool.execution_metadata.get("transport") in ("http", "mcp")
        return RouteFacts(route.id, remote, *effects(route, self.routes))

    def rule_on(self, route: Route, caller: Caller, arguments: Mapping[str, Any]) -> Ruling:
        if self.admits(route.tool.key, caller):
            decision = decide(self.policy, self.operation(route), self.with_groups(caller), arguments)
        else:
            rule = self.hidden_by(route, caller)
            decision = PolicyDecision("deny", "rule", route.id, rule, f"{caller.name} is not among {rule}")
        return Ruling(
            route=route.id,
            effect=decision.effect,
            rule=decision.rule_name,
            reason=decision.reason,
            approvers=list(decision.approvers),
            policy_version=self.version,
        )

    def usable(self, route: Route, caller: Caller) -> bool:
        admitted = self.admits(route.tool.key, caller)
        return admitted and may_pass(self.policy, self.operation(route), self.with_groups(caller))

    def hidden_by(self, route: Route, caller: Caller) -> str | None:
        if not self.hides:
            return None
        if not self.admits(route.tool.key, caller):
            return f"tools.{route.tool.key}.callers"
        return hiding_rule(self.policy, self.operation(route), self.with_groups(caller))

    def availability(self, caller: Caller, reach: Reach | None) -> Callable[[Route], bool] | None:
        """Which routes a plan may offer; `None` when all of them."""
        if reach is None and not self.hides:
            return None
        reachable: dict[int, bool] = {}

        def available(route: Route) -> bool:
            if reach is not None:
                if (tool := id(route.tool)) not in reachable:
                    reachable[tool] = covers(reach, route.tool)
                if not reachable[tool]:
                    return False
            return self.hidden_by(route, caller) is None

        return available
