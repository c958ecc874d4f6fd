"""The options of `call` that choose from a tool's answer."""

from typing import Annotated

from typer import Option

_PANEL = "Choosing from the answer"

Fields = Annotated[
    list[str] | None,
    Option("--field", metavar="a.b", help="Return only this field. Repeatable.", rich_help_panel=_PANEL),
]
Tests = Annotated[
    list[str] | None,
    Option(
        "--where",
        metavar="FIELD=VALUE",
        help="Keep the records that pass, from all pages. Also != < <= > >=, and ~ for words. Repeatable.",
        rich_help_panel=_PANEL,
    ),
]
Order = Annotated[
    list[str] | None,
    Option(
        "--order",
        metavar="FIELD",
        help="Sort all pages by this field; -FIELD reverses. Repeatable.",
        rich_help_panel=_PANEL,
    ),
]
Limit = Annotated[
    int | None,
    Option("--limit", metavar="N", min=1, help="Return N records at most.", rich_help_panel=_PANEL),
]
Count = Annotated[bool, Option("--count", help="Return only how many there are.", rich_help_panel=_PANEL)]
EveryPage = Annotated[bool, Option("--all", help="Fetch every page.", rich_help_panel=_PANEL)]
Cursor = Annotated[
    str | None, Option("--cursor", metavar="NEXT", help="Go on from an earlier page.", rich_help_panel=_PANEL)
]
