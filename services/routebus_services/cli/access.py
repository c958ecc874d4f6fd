"""`nats-config`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from routebus.base.errors import InputError
from routebus_services.cli import options
from routebus_services.cli.output import emit, say, table

if TYPE_CHECKING:
    from routebus.bus.access.permissions import Role


def _users(flag: str, help: str) -> Any:
    return Option(flag, metavar="NAME", help=help, rich_help_panel="Users (each may be repeated)")


def nats_config(
    folder: Annotated[Path, Argument(metavar="DIR", help="Made if it is absent.", show_default=False)],
    client: Annotated[list[str] | None, _users("--client", "Plans and calls, as itself.")] = None,
    approver: Annotated[list[str] | None, _users("--approver", "A client that decides approvals.")] = None,
    admin: Annotated[
        list[str] | None, _users("--admin", "An approver with the registry and the log.")
    ] = None,
    worker: Annotated[list[str] | None, _users("--worker", "A further user for decision workers.")] = None,
    remove: Annotated[list[str] | None, _users("--remove", "Delete this user.")] = None,
    rotate: Annotated[list[str] | None, _users("--rotate", "Give this user a new secret.")] = None,
    address: Annotated[
        list[str] | None,
        Option(
            "--address",
            metavar="HOST:PORT",
            help="Where users reach NATS; repeat it for a cluster. At first: 127.0.0.1:4222.",
        ),
    ] = None,
    tls: Annotated[bool | None, Option("--tls/--no-tls", help="At first: off.", show_default=False)] = None,
    as_json: options.Json = False,
) -> None:
    """Write a NATS configuration with a secret for each user. Running it again keeps what is not named."""
    from routebus.bus.access.folder import AccessFolder

    asked: dict[Role, list[str] | None] = {
        "client": client,
        "approver": approver,
        "admin": admin,
        "worker": worker,
    }
    roles: dict[str, Role] = {}
    for role, names in asked.items():
        for name in names or ():
            if roles.setdefault(name, role) != role:
                raise InputError(f"{name} is given as --{roles[name]} and --{role}; a user has one role")
    access = AccessFolder(folder)
    roster = access.update(roles, remove=remove or (), rotate=rotate or (), addresses=address or (), tls=tls)
    rows = [(name, user.role, str(access.user_file(name))) for name, user in roster.users.items()]
    if as_json:
        for row in rows:
            emit(dict(zip(("user", "role", "file"), row, strict=True)))
        return
    table(("user", "role", "file"), rows)
    say(f"\nStart with `routebus up --access {folder}`; a running NATS takes changes when it restarts.")
    say("A user connects with ROUTEBUS_SERVER=file:FILE.")
