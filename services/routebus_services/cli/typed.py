"""Arguments as they are typed on a command line."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from typer import Option

from routebus.base.errors import InputError
from routebus_contracts.jsontext import from_json

if TYPE_CHECKING:
    from routebus.client import Client

Pairs = Annotated[
    list[str] | None,
    Option("--arg", metavar="K=V", help="An argument: JSON, or text where the tool wants text. Repeatable."),
]
Object = Annotated[
    str | None, Option("--args", metavar="JSON", help="Arguments as a JSON object, or @FILE to read one.")
]


def split_pairs(pairs: Iterable[str] | None) -> dict[str, str]:
    texts: dict[str, str] = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not (name and equals):
            raise InputError("--arg takes NAME=VALUE")
        if texts.setdefault(name, text) != text:
            raise InputError(f'--arg {name} is given twice; write a list as {name}=\'["a", "b"]\'')
    return texts


def guessed(texts: Mapping[str, str]) -> dict[str, Any]:
    return {name: _json_or_text(text) for name, text in texts.items()}


def _json_or_text(text: str) -> Any:
    try:
        return from_json(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return text


async def typed_for(client: "Client", routes: list[str], texts: Mapping[str, str]) -> dict[str, Any]:
    """`title=1.10` stays text, and `page=2` becomes a number: only the route's schema can tell."""
    values = guessed(texts)
    doubtful = [name for name, value in values.items() if not isinstance(value, str)]
    if doubtful and routes:
        for card in (await client.tools(routes, schemas=True)).routes:
            for name in doubtful:
                wanted = (card.input_schema or {}).get("properties", {}).get(name)
                if wanted and wanted.get("type") not in ("integer", "number", "boolean"):
                    from routebus.catalog.schemas import Checker

                    fits = Checker(wanted, {}).accepts
                    if not fits(values[name]) and fits(texts[name]):
                        values[name] = texts[name]
    return values


def read_object(given: str | None) -> dict[str, Any]:
    if given is None:
        return {}
    try:
        text = Path(given[1:]).read_text("utf-8-sig") if given.startswith("@") else given
        return from_json(text, dict[str, Any])
    except OSError as error:
        raise InputError(f"cannot read {given[1:]}: {error.strerror}") from None
    except UnicodeError:
        raise InputError("--args is not UTF-8; save it as UTF-8") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f'--args must be a JSON object such as \'{{"name": "x"}}\': {error}') from None
