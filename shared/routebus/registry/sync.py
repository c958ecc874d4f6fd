"""Registering the tools that the configuration declares, and holding back changes that need a person."""

import asyncio
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Literal

from routebus.base.errors import ConfigError, RegistrationError, RoutebusError
from routebus.catalog.changes import REWORDED, SchemaDiffReport
from routebus.catalog.completion import with_supplied
from routebus.catalog.diff import compare_tool_specs
from routebus.config.load import Config
from routebus.config.tools import ToolConfig
from routebus.registry.held import HeldChange, note_held
from routebus.registry.log import CommitLog
from routebus.registry.log import State as RegistryState
from routebus.sources.load import load_declared
from routebus.transports.call import Announcer
from routebus_contracts.base import Message
from routebus_contracts.specs import ToolSpec

State = Literal["added", "updated", "unchanged", "held", "failed"]


class Synced(Message, kw_only=True):
    """`fingerprint` is that of the spec as its source has it now."""

    tool: str
    state: State
    endpoints: int = 0
    fingerprint: str = ""
    reason: str = ""
    notes: list[str] = []
    report: SchemaDiffReport | None = None


_Loaded = list[tuple[Synced, ToolSpec | None]]


async def sync_tools(
    log: CommitLog,
    config: Config,
    names: Collection[str] = (),
    *,
    accept: bool = False,
    only_if: str = "",
    announcer: Announcer | None = None,
) -> list[Synced]:
    """All that passes is one version. `only_if` narrows `accept` to the fingerprint that was reviewed.

    `announcer` goes with one name.
    """
    if undeclared := set(names) - set(config.tools):
        raise ConfigError(f"the configuration has no [tools.{min(undeclared)}]")
    declared = {key: tool for key, tool in config.tools.items() if not names or key in names}
    loaded = await asyncio.gather(*(_load(key, tool, announcer) for key, tool in declared.items()))
    while True:
        head = await log.head()
        try:
            return await _register(log, head, declared, loaded, only_if if accept else None)
        except RegistrationError:
            # Another process may be making the same sync. What it wrote has to be judged afresh.
            if accept or (await log.head()).version == head.version:
                raise


async def _register(
    log: CommitLog,
    head: RegistryState,
    declared: dict[str, ToolConfig],
    loaded: list[_Loaded],
    accepted: str | None,
) -> list[Synced]:
    outcomes, passed = [], []
    for (key, source), found in zip(declared.items(), loaded, strict=True):
        if not found and key in head.manifest:  # added by hand; its section may supply parameters
            (old,) = await log.load([head.manifest[key]])
            if (marked := with_supplied(old, source)) is not old:
                passed.append(marked)
                outcomes.append(_synced(marked, "updated", []))
        for outcome, tool in found:
            outcomes.append(outcome := outcome.model_copy())
            if tool and tool.key in head.manifest:
                (old,) = await log.load([head.manifest[tool.key]])
                _judge(
                    outcome,
                    old,
                    tool,
                    source,
                    accepted is not None and outcome.fingerprint.startswith(accepted),
                )
            if tool and outcome.state in ("added", "updated"):
                passed.append(tool)
    await log.put(passed, replace=True, expected_version=head.version if passed else None)
    held = [_held(o, o.report, head.manifest[o.tool]) for o in outcomes if o.state == "held" and o.report]
    await note_held(log, {outcome.tool for outcome in outcomes if outcome.state != "failed"}, held)
    return outcomes


def _held(outcome: Synced, report: SchemaDiffReport, registered: str) -> HeldChange:
    return HeldChange(
        tool=outcome.tool,
        registered=registered,
        fingerprint=outcome.fingerprint,
        reason=outcome.reason,
        at=datetime.now(UTC),
        report=report.model_dump(mode="json"),
    )


async def _load(key: str, source: ToolConfig, announcer: Announcer | None) -> _Loaded:
    try:
        imported = await load_declared(key, source, announcer)
    except RoutebusError as error:
        return [(Synced(tool=key, state="failed", reason=str(error)), None)]
    notes = [*(f"skipped {line}" for line in imported.skipped), *imported.warnings]
    return [(_synced(tool, "added", notes), tool) for tool in imported.tools]


def _synced(tool: ToolSpec, state: State, notes: list[str]) -> Synced:
    count = len(tool.endpoints)
    return Synced(tool=tool.key, state=state, endpoints=count, fingerprint=tool.fingerprint, notes=notes)


def _judge(outcome: Synced, old: ToolSpec, new: ToolSpec, source: ToolConfig, accepted: bool) -> None:
    if old.fingerprint == outcome.fingerprint:
        outcome.state, outcome.notes = "unchanged", []
        return
    # What the operator's own settings changed needs no review.
    old = with_supplied(old, source)
    if source.base_url:
        old.execution_metadata = old.execution_metadata | {"base_url": new.execution_metadata.get("base_url")}
    outcome.report = report = compare_tool_specs(old, new)
    if report.compatibility == "security_review":
        outcome.reason = "it needs a security review"
    elif report.compatibility == "breaking":
        outcome.reason = "it breaks existing calls"
    elif source.mcp and any(change.kind == REWORDED for change in report.changes):
        outcome.reason = "its server reworded a description, which models read as instructions"
    elif source.mcp and not source.trust_hints and len(new.endpoints) > len(old.endpoints):
        outcome.reason = "its server added resources, which callers could read at once"
    outcome.state = "held" if outcome.reason and not accepted else "updated"
