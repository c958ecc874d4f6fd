"""`store`: how long claims are kept, and the step after a restore."""

from contextlib import closing
from typing import Annotated

from typer import Option, Typer

from routebus.base.errors import InputError
from routebus_services.cli import options
from routebus_services.cli.command import command
from routebus_services.cli.output import say
from routebus_services.cli.target import Target, open_target

app = Typer(help="The store of claims and approvals.", no_args_is_help=True)
_DAY = 86_400


async def ledger_retention(target: Target, seconds: float | None = None) -> float | None:
    """The retention in force, after setting it to `seconds`."""
    from routebus.store.kv import bucket_retention
    from routebus.store.sqlite import Database, SQLiteStore
    from routebus_contracts.subjects import LEDGER_BUCKET

    if target.nc:
        return await bucket_retention(target.nc, LEDGER_BUCKET, seconds)
    assert target.db
    with closing(Database(target.db)) as database:
        store = SQLiteStore(database, "ledger")
        if seconds:
            store.retain(seconds, may_shorten=True)
        return store.retention()


@app.command()
@command
async def retention(
    where: options.Stored,
    apply: Annotated[bool, Option("--apply", help="Put executor.retention_days on the store.")] = False,
) -> None:
    """Show for how long the store keeps claims, and so idempotency keys."""
    async with open_target(where) as target:
        executor = target.config.executor
        if apply and "retention_days" not in executor.model_fields_set:
            raise InputError("--apply needs retention_days under [executor] in the configuration")
        seconds = await ledger_retention(target, executor.retention_days * _DAY if apply else None)
    say(f"claims are kept for {seconds / _DAY:g} days" if seconds else "no retention is set yet")


@app.command()
@command
async def restored(where: options.Acting) -> None:
    """After a restore, void the approvals that were pending: their calls may have been sent since."""
    async with open_target(where) as target:
        voided = await target.client.void_approvals()
    say(f"voided {voided:,} approvals" + "; their calls are in `routebus unknown list`" * bool(voided))
