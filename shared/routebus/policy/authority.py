"""The policy in force, with the local reclassifications that it is applied to."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from routebus.catalog.overrides import effects
from routebus.catalog.reach import covers
from routebus.catalog.routes import Route
from routebus.config.load import Config
from routebus.config.planning import RouteSettings
from routebus.config.policy import PolicyConfig
from routebus.config.rules import RouteFacts, decide, hiding_rule
from routebus_contracts.base import Json, StrictModel, digest
from routebus_contracts.discovery import Reach
from routebus_contracts.executions import Ruling


class _Content(StrictModel):
    policy: PolicyConfig = PolicyConfig()
    routes: dict[str, RouteSettings] = {}


class Authority:
    def __init__(self, policy: PolicyConfig, routes: Mapping[str, RouteSettings]) -> None:
        self.policy = policy
        self.routes = {
            pattern: RouteSettings(read_only=s.read_only, destructive=s.destructive, sensitive=s.sensitive)
            for pattern, s in routes.items()
            if s.sensitive or (s.read_only, s.destructive) != (None, None)
        }
        content = _Content(policy=policy, routes=self.routes)
        self.content: Json = content.model_dump(mode="json", exclude_defaults=True)
        # The order of route patterns matters, and a digest sorts keys.
        self.version = f"policy-{digest([self.content, list(self.routes)])[:16]}"
        self._hides = any(rule.hide for rule in policy.rules)

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls(config.policy, config.routes)

    @classmethod
    def from_content(cls, content: Json) -> Self:
        parsed = _Content.model_validate(content)
        return cls(parsed.policy, parsed.routes)

    def operation(self, route: Route) -> RouteFacts:
        # A registry entry cannot pass a network call off as local.
        remote = route.tool.remote or route.tool.execution_metadata.get("transport") in ("http", "mcp")
        return RouteFacts(route.id, remote, *effects(route, self.routes))

    def rule_on(self, route: Route, caller: str, arguments: Mapping[str, Any]) -> Ruling:
        decision = decide(self.policy, self.operation(route), caller, arguments)
        return Ruling(
            route=route.id,
            effect=decision.effect,
            rule=decision.rule_name,
            reason=decision.reason,
            policy_version=self.version,
        )

    def hidden_by(self, route: Route, caller: str) -> str | None:
        return hiding_rule(self.policy, self.operation(route), caller) if self._hides else None

    def availability(self, caller: str, reach: Reach | None) -> Callable[[Route], bool] | None:
        """Which routes a plan may offer; `None` when all of them."""
        if reach is None and not self._hides:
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
