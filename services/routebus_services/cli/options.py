"""Options that several commands share, and the groups in which commands take them."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from routebus_services.cli.command import Taking


class Retrieval(StrEnum):
    lexical = "lexical"
    hybrid = "hybrid"


_TARGET = "Target"

Server = Annotated[
    str | None,
    Option(
        "--server",
        metavar="URL",
        help="The services on this NATS server, or on the one in file:PATH. "
        "Default: ROUTEBUS_SERVER, else nats://127.0.0.1:4222.",
        rich_help_panel=_TARGET,
    ),
]
Db = Annotated[
    Path | None,
    Option("--db", metavar="FILE", help="No server: this SQLite registry.", rich_help_panel=_TARGET),
]
Catalog = Annotated[
    str | None,
    Option(
        "--catalog", metavar="FILE", help="No server, nothing stored: this file.", rich_help_panel=_TARGET
    ),
]
ConfigFile = Annotated[
    Path | None,
    Option(
        "--config",
        metavar="FILE",
        envvar="ROUTEBUS_CONFIG",
        help="Default: routebus.toml, if it is in this folder.",
        rich_help_panel=_TARGET,
    ),
]
Caller = Annotated[
    str | None,
    Option(
        "--caller",
        metavar="NAME",
        envvar="ROUTEBUS_CALLER",
        help="Who is asking. Default: the login's user (under `up`, owner), else anonymous.",
        rich_help_panel=_TARGET,
    ),
]
RetrievalMode = Annotated[
    Retrieval | None, Option("--retrieval", help="hybrid adds a local encoder. Default: lexical.")
]
Encoder = Annotated[str | None, Option("--encoder", metavar="MODEL", help="A hub name or a folder.")]
Timeout = Annotated[float, Option("--timeout", metavar="SECONDS", min=0.001, help="For each request.")]
Json = Annotated[bool, Option("--json", help="One JSON object a line on standard output.")]


@dataclass(frozen=True)
class TargetOptions:
    """What a command works against, and as whom."""

    server: Server = None
    db: Db = None
    catalog: Catalog = None
    config: ConfigFile = None
    caller: Caller = None
    timeout: Timeout = 60
    retrieval: RetrievalMode = None
    encoder: Encoder = None


_STORED = ("server", "db", "config")
_RANKING = ("retrieval", "encoder")

Starting = Annotated[TargetOptions, Taking("config", *_RANKING)]
Serving = Annotated[TargetOptions, Taking("server", "config", *_RANKING)]
OnTheBus = Annotated[TargetOptions, Taking("server", "config")]
Stored = Annotated[TargetOptions, Taking(*_STORED)]
Anywhere = Annotated[TargetOptions, Taking(*_STORED, "catalog")]
Browsing = Annotated[TargetOptions, Taking(*_STORED, "catalog", "caller")]
Acting = Annotated[TargetOptions, Taking(*_STORED, "caller")]
Calling = Annotated[TargetOptions, Taking(*_STORED, "caller", "timeout")]
Running = Annotated[TargetOptions, Taking(*_STORED, "caller", "timeout", *_RANKING)]
Planning = Annotated[TargetOptions, Taking(*_STORED, "catalog", "caller", "timeout", *_RANKING)]
