"""Finding what a `$ref` names, in this document or another that it may read."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from routebus.base.errors import SchemaSourceError, TooLargeError
from routebus.catalog.schemas import objects_in
from routebus.sources.decode import decode
from routebus.sources.fetch import Fetcher
from routebus.sources.identifiers import at_pointer, resolve_identifiers
from routebus.sources.limits import MAX_DEPTH, MAX_DOCUMENTS
from routebus.sources.urls import is_url, public
from routebus_contracts.base import Json

_ASK = "set remote_refs to allow it"


def _shown(ref: str) -> str:
    address, mark, pointer = ref.partition("#")
    address = public(address) if is_url(address) else address.partition("?")[0].rpartition("@")[2]
    return (address + mark + pointer)[:200]


class References:
    """`location` is the root's file: or http: URL. Without one, only the root itself can be named."""

    def __init__(self, root: Any, location: str = "", fetcher: Fetcher | None = None, remote: bool = False):
        self.location = location
        self._fetcher = fetcher
        self._remote = remote
        self._documents: dict[str, Any] = {"": root}
        self._anchors: dict[str, Json] = {}

    def canonical(self, ref: str, base: str = "") -> str:
        """One spelling for each target; the root's own parts start with `#`."""
        address, _, pointer = ref.partition("#")
        try:
            address = urljoin(base or self.location, address) if address or base else ""
        except ValueError:
            raise SchemaSourceError("a $ref is not a valid URL") from None
        return f"{'' if address == self.location else address}#{pointer}"

    def target(self, ref: str) -> Any:
        address, _, pointer = self.canonical(ref).partition("#")
        node = self._document(address)
        try:
            if pointer and not pointer.startswith("/"):
                return self._anchored(address)[pointer]
            return at_pointer(node, pointer)
        except LookupError:
            raise SchemaSourceError(f"the $ref {_shown(ref)} points at nothing") from None

    def follow(self, node: Any, what: str) -> Json:
        """An object that may be given by reference, such as a parameter. Keys beside the reference win."""
        for _ in range(MAX_DEPTH):
            if not isinstance(node, dict):
                raise SchemaSourceError(f"{what} is not an object")
            if not isinstance(ref := node.get("$ref"), str):
                return node
            target = self.target(ref)
            beside = {key: value for key, value in node.items() if key != "$ref"}
            node = target | beside if beside and isinstance(target, dict) else target
        raise SchemaSourceError(f"{what} refers to itself")

    def _anchored(self, address: str) -> Json:
        if address not in self._anchors:
            nodes = objects_in(self._documents[address])
            self._anchors[address] = {n["$anchor"]: n for n in nodes if isinstance(n.get("$anchor"), str)}
        return self._anchors[address]

    def _document(self, address: str) -> Any:
        if address not in self._documents:
            if len(self._documents) > MAX_DOCUMENTS:
                raise TooLargeError(f"it refers to more than {MAX_DOCUMENTS:,} other documents")
            try:
                self._documents[address] = self._load(address)
            except SchemaSourceError as error:
                self._documents[address] = SchemaSourceError(f"the $ref to {_shown(address)}: {error}")
        if isinstance(document := self._documents[address], SchemaSourceError):
            raise SchemaSourceError(str(document))
        return document

    def _load(self, address: str) -> Any:
        document = decode(self._read(address), address, [])
        resolve_identifiers(document, address)
        # Its references are made absolute, so that its parts mean the same wherever they are used.
        for node in {id(node): node for node in objects_in(document)}.values():
            if isinstance(ref := node.get("$ref"), str):
                node["$ref"] = self.canonical(ref, address)
                if is_url(address) and node["$ref"].startswith("file:"):
                    raise SchemaSourceError("a fetched document may not name a local file")
        return document

    def _read(self, address: str) -> bytes:
        if self._fetcher is None:
            raise SchemaSourceError("this format cannot refer to another document")
        if is_url(address):
            if not self._remote:
                raise SchemaSourceError(f"it is remote; {_ASK}")
            return self._fetcher.download(address)[0]
        if not (address.startswith("file:///") and self.location.startswith("file:")):
            raise SchemaSourceError("only a document on disk may name a file; others must be http(s) URLs")
        try:
            path = _path(address).resolve()
        except (OSError, ValueError, RuntimeError):
            raise SchemaSourceError("it is not a usable path") from None
        if not self._remote and not path.is_relative_to(_path(self.location).parent.resolve()):
            raise SchemaSourceError(f"it is outside the document's folder; {_ASK}")
        if not path.is_file():
            raise SchemaSourceError("there is no such file")
        return self._fetcher.read(path)


def _path(address: str) -> Path:
    return Path(unquote(urlsplit(address).path))
