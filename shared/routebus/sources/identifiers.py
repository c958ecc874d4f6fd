"""References that go by `$id` or an anchor, rewritten as pointers into the document that holds them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote, urljoin

from routebus_contracts.base import Json

_NOWHERE = "https://document.invalid/"


def at_pointer(node: Any, pointer: str) -> Any:
    """Raises `LookupError` where there is nothing."""
    try:
        for token in pointer.split("/")[1:]:
            key = unquote(token).replace("~1", "/").replace("~0", "~")
            node = node[int(key)] if isinstance(node, list) else node[key]
    except (TypeError, ValueError):
        raise LookupError(pointer) from None
    return node


def _joined(base: str, ref: str) -> tuple[str, str]:
    address, _, fragment = ref.partition("#")
    with suppress(ValueError):
        address = urljoin(base, address) if address else base
    return address, fragment


def _objects(document: Any, base: str) -> Iterator[tuple[Json, str, str]]:
    """Each object, with its pointer and the address that its references are relative to."""
    stack, seen = [(document, "", base)], set()
    while stack:
        node, pointer, base = stack.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, dict):
            if isinstance(own := node.get("$id", None if pointer else node.get("$self")), str):
                base = _joined(base, own)[0]
            yield node, pointer, base
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            if isinstance(child, dict | list):
                token = quote(str(key).replace("~", "~0").replace("/", "~1"), safe="$")
                stack.append((child, f"{pointer}/{token}", base))


def resolve_identifiers(document: Any, location: str = "") -> None:
    """A reference that names nothing by `$id` is left alone: authors often mean the document's root."""
    if not isinstance(document, dict):
        return
    objects = list(_objects(document, location or _NOWHERE))
    places: dict[tuple[str, str], str] = {}
    for node, pointer, base in objects:
        places.setdefault((base, ""), pointer)
        for anchor in (node.get("$anchor"), str(node.get("$id", "")).partition("#")[2]):
            if anchor and isinstance(anchor, str):
                places.setdefault((base, anchor), pointer)
    for node, _, base in objects:
        if isinstance(ref := node.get("$ref"), str):
            address, fragment = _joined(base, ref)
            anchor, below = ("", fragment) if fragment.startswith("/") else (fragment, "")
            with suppress(LookupError):
                at_pointer(document, pointer := places[address, anchor] + below)
                node["$ref"] = f"#{pointer}"
