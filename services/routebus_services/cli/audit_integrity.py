"""Keeping the log whole: `audit verify`, `audit key` and `audit retention`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from routebus.base.errors import InputError
from routebus_services.cli.audit_events import one_line
from routebus_services.cli.audit_export import writing
from routebus_services.cli.audit_target import AnyLog, open_audited
from routebus_services.cli.command import command
from routebus_services.cli.options import ConfigFile, Json, Stored, TargetOptions
from routebus_services.cli.output import DONE, FAILED, emit, plain, say, warn
from routebus_services.cli.target import read_config

if TYPE_CHECKING:
    from routebus.journal.store import Retention
    from routebus.review.verify import Verification


@command
async def verify(
    log: AnyLog,
    export: Annotated[
        Path | None, Argument(metavar="[FILE]", help="An export, in place of a target.")
    ] = None,
    key: Annotated[
        list[str] | None, Option("--key", metavar="HEX", help="Trust this public key, and `trusted_keys`.")
    ] = None,
    checkpoint: Annotated[
        Path | None, Option("--checkpoint", metavar="FILE", help="The log must hold all that this one saw.")
    ] = None,
    save_checkpoint: Annotated[
        Path | None, Option("--save-checkpoint", metavar="FILE", help="Write one, if the log is intact.")
    ] = None,
    expired: Annotated[bool, Option("--expired", help="Accept that the oldest records are gone.")] = False,
    partial: Annotated[bool, Option("--partial", help="Accept gaps, as in a filtered export.")] = False,
    as_json: Json = False,
) -> int:
    """Check every signature and chain. Exits 1 on damage."""
    from routebus.config.audit import public_key_text
    from routebus.journal.store import Retention
    from routebus.review.verify import Expectations, read_checkpoint, verify_export, verify_store

    if sum(given is not None for given in (log.server, log.db, export, log.file)) > 1:
        raise InputError("choose one of --server, --db and an export")
    if partial and (checkpoint or save_checkpoint):
        raise InputError("a checkpoint needs the whole log; leave out --partial")
    try:
        keys = [public_key_text(text) for text in key or ()]
    except ValueError as error:
        raise InputError(f"--key {error}") from None
    if (
        save_checkpoint
        and save_checkpoint.exists()
        and not (checkpoint and _same(checkpoint, save_checkpoint))
    ):
        raise InputError(f"{save_checkpoint} exists; to renew it, give it as --checkpoint too")
    async with open_audited(log) as target:
        settings = target.config.audit
        expected = Expectations(
            keys={*keys, *settings.trusted_keys},
            checkpoint=read_checkpoint(checkpoint) if checkpoint else None,
            max_age=Retention.of(settings).max_age,
            expired=expired,
            partial=partial,
        )
        if path := export or log.file:
            found, heads = verify_export(path, expected)
        else:
            found, heads = await verify_store((await target.reader()).store, expected)
    (emit if as_json else _print_verification)(found)
    if path and {damage.kind for damage in found.damage} == {"removed"}:
        warn("if this export was filtered on purpose, check what it holds with --partial", "")
    if save_checkpoint and found.intact:
        with writing(save_checkpoint, replace=True) as sink:
            sink.write(heads.model_dump_json(indent=2).encode() + b"\n")
        warn(f"checkpoint written to {save_checkpoint}; keep it where the log's writers cannot", "")
    return DONE if found.intact else FAILED


def _same(one: Path, other: Path) -> bool:
    return one.resolve() == other.resolve()


def _print_verification(found: "Verification") -> None:
    for damage in found.damage:
        say(plain(f"{damage.kind:<10}", "red"), one_line(f"{damage.where}: {damage.message}"))
    if found.damaged > len(found.damage):
        say(f"and {found.damaged - len(found.damage):,} more")
    summary = f"{found.events:,} events in {found.records:,} records from {found.writers:,} writers"
    if found.first_at and found.last_at:
        summary += f", {found.first_at:%Y-%m-%d %H:%M:%S} to {found.last_at:%Y-%m-%d %H:%M:%S} UTC"
    for call in found.unfinished_calls:
        what = f"{call.id}: {call.route} was allowed at {call.since:%Y-%m-%d %H:%M:%S} UTC and has no outcome"
        say(plain("unfinished", "yellow"), one_line(what))
    if not found.intact:
        say(plain("DAMAGED:", "bold red"), summary)
    elif found.unfinished:
        say(plain(f"unaltered, but {found.unfinished:,} calls have no outcome yet:", "bold yellow"), summary)
    else:
        say(plain("intact:", "bold green"), summary)
    for signer, records in list(found.keys.items())[:20]:
        say(f"  key {signer} signed {records:,}")
    notes = (
        (found.intact and not found.keys_pinned, "not checked: whose keys these are; pass --key"),
        (found.intact and found.partial, "not checked: that nothing is missing (--partial)"),
        (found.intact and found.start_missing and not found.partial, "not checked: the records that expired"),
        (
            found.intact and not (found.checkpoint_at or found.partial),
            "not checked: a cut tail; pass --checkpoint",
        ),
    )
    for applies, note in notes:
        if applies:
            say(plain(f"  {note}", "yellow"))


def key(config: ConfigFile = None, as_json: Json = False) -> None:
    """Print the public half of this machine's signing key, for `trusted_keys`."""
    from routebus.journal.keys import key_path, load_key, public_key

    settings = read_config(TargetOptions(config=config)).audit
    public = public_key(load_key(settings))
    if as_json:
        emit({"key": public, "key_file": str(key_path(settings))})
    else:
        say(public)


@command
async def retention(
    where: Stored,
    apply: Annotated[
        bool, Option("--apply", help="Put the configured limits on the log. Older events are then deleted.")
    ] = False,
    as_json: Json = False,
) -> None:
    """The log's size and limits."""
    from routebus.journal.store import RecordStore, Retention

    async with open_audited(where) as target:
        store, wanted = (await target.reader()).store, Retention.of(target.config.audit)
        if apply and isinstance(store, RecordStore):
            await store.retain(wanted)
        extent = await store.extent()
    records = max(extent.last - extent.first + 1, 0)
    if as_json:
        return emit(
            {"records": records, "bytes": extent.size, "in_force": extent.retention, "configured": wanted}
        )
    say(f"{records:,} records, {extent.size:,} bytes; {_limits(extent.retention)}")
    if wanted != extent.retention:
        warn(f"the configuration differs ({_limits(wanted)}); apply it with --apply")
    return None


def _limits(limits: "Retention") -> str:
    age = f"kept for {limits.max_age / 86_400:g} days" if limits.max_age else "kept for good"
    return f"{age}, " + (f"up to {limits.max_bytes:,} bytes" if limits.max_bytes else "with no size limit")
