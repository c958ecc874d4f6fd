"""Reading `routebus.toml`, with `ROUTEBUS_SECTION__KEY` variables on top."""

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import PrivateAttr, ValidationError

from routebus.base.errors import ConfigError
from routebus.config.audit import AuditConfig
from routebus.config.backends import AnalyzerConfig, DecisionConfig
from routebus.config.gateway import GatewayConfig
from routebus.config.groups import Groups
from routebus.config.notify import Webhook
from routebus.config.personal import Reserved, references_in
from routebus.config.planning import PlanningSettings, RetrievalSettings, RouteSettings
from routebus.config.policy import PolicyConfig
from routebus.config.services import BusConfig, ExecutorConfig, MonitoringConfig
from routebus.config.tools import ToolConfig
from routebus_contracts.strict import StrictModel

MAX_CONFIG_BYTES = 16 * 1024 * 1024


class Config(StrictModel):
    server: str = "nats://127.0.0.1:4222"
    allowed_hosts: list[str] = ["localhost", "127.0.0.1", "::1"]
    tools: dict[str, ToolConfig] = {}
    routes: dict[str, RouteSettings] = {}
    groups: Groups = {}
    policy: PolicyConfig = PolicyConfig()
    notify: list[Webhook] = []
    planner: RetrievalSettings = RetrievalSettings()
    analyzer: AnalyzerConfig = AnalyzerConfig()
    decision: DecisionConfig = DecisionConfig()
    executor: ExecutorConfig = ExecutorConfig()
    audit: AuditConfig = AuditConfig()
    bus: BusConfig = BusConfig()
    gateway: GatewayConfig = GatewayConfig()
    monitoring: MonitoringConfig = MonitoringConfig()

    _path: Path | None = PrivateAttr(default=None)

    @property
    def path(self) -> Path | None:
        return self._path

    @property
    def reserved(self) -> Reserved:
        return Reserved(references_in(self.model_dump()), self.groups)

    @property
    def planning(self) -> PlanningSettings:
        return PlanningSettings(
            planner=self.planner,
            decision=self.decision.policy,
            routes=self.routes,
            shortlist=0 if self.analyzer.kind == "keyword" else self.analyzer.shortlist,
        )


def load_config(path: str | Path | None = None) -> Config:
    """With no path, the defaults and the environment."""
    file = Path(path).absolute() if path else None
    values = _read(file) if file else {}
    _override(values, os.environ)
    try:
        config = Config.model_validate(values, context={"folder": file.parent if file else Path.cwd()})
    except ValidationError as error:
        # Values stay out of the message: a misplaced one may be a secret.
        problems = "; ".join(dict.fromkeys(map(_describe, error.errors()[:8])))
        raise ConfigError(f"{path or 'ROUTEBUS_* variables'}: {problems}") from None
    config._path = file
    return config


def _read(file: Path) -> dict[str, Any]:
    try:
        if file.stat().st_size > MAX_CONFIG_BYTES:
            raise ConfigError(f"{file} is larger than {MAX_CONFIG_BYTES >> 20} MiB")
        return tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not UTF-8; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{file} is not valid TOML: {error}") from None


def _override(values: dict[str, Any], environment: Mapping[str, str]) -> None:
    for name, text in environment.items():
        *sections, key = name.removeprefix("ROUTEBUS_").lower().split("__")
        if (
            not name.startswith("ROUTEBUS_")
            or not text
            or not (sections or key in ("server", "allowed_hosts"))
        ):
            continue
        try:
            table = values
            for section in sections:
                table = table.setdefault(section, {})
            table[key] = json.loads(text) if text[0] in "[{" else text
        except (AttributeError, TypeError, ValueError):
            raise ConfigError(f"{name} does not name a setting, or its list is not JSON") from None


def _describe(error: Mapping[str, Any]) -> str:
    # pydantic names the branches of a union among the keys; the file has no such keys.
    keys = [part for part in error["loc"] if isinstance(part, int) or "[" not in part]
    where = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"unknown key {where}"
    return f"{where}: {error['msg'].removeprefix('Value error, ')}"
