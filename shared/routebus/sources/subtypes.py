"""A schema whose `discriminator` chooses among the schemas that extend it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from routebus.base.errors import SchemaSourceError
from routebus.sources.imported import mapping, sequence, text
from routebus.sources.references import References
from routebus_contracts.base import Json

_OWN_VALUE = ("x-discriminator-value", "x-ms-discriminator-value")


class Subtypes:
    """Schemas are named by their canonical references."""

    def __init__(self, references: References) -> None:
        self._references = references
        root = mapping(references.target("#"))
        self._folder = "#/definitions/" if "definitions" in root else "#/components/schemas/"
        self._named = mapping(root.get("definitions") or mapping(root.get("components")).get("schemas"))

    def _raw(self, ref: str) -> Json:
        try:
            return mapping(self._references.target(ref))
        except SchemaSourceError:
            return {}

    def _parents(self, raw: Any) -> Iterator[str]:
        for member in sequence(mapping(raw).get("allOf")):
            if isinstance(ref := mapping(member).get("$ref"), str):
                yield ref if ref.startswith("#") else self._references.canonical(ref)

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name, raw in self._named.items():
            for parent in self._parents(raw):
                found[parent].append(f"{self._folder}{name}")
        return found

    def _discriminator(self, ref: str) -> Json:
        """Its own, or the nearest that it inherits."""
        lineage = [ref]
        for ancestor in lineage:
            raw = self._raw(ancestor)
            for part in (raw, *sequence(raw.get("allOf"))):
                if found := mapping(part).get("discriminator"):
                    return {"propertyName": found} if isinstance(found, str) else mapping(found)
            lineage += [parent for parent in self._parents(raw) if parent not in lineage][
                : 100 - len(lineage)
            ]
        return {}

    def conditions(self, ref: str) -> list[Json]:
        """An `if` and `then` for each subtype of `ref`, in the document's own terms."""
        raw = self._raw(ref)
        if "oneOf" in raw or "anyOf" in raw or not ("discriminator" in raw or ref in self._children):
            return []
        discriminator = self._discriminator(ref)
        if not (name := text(discriminator.get("propertyName"))):
            return []
        values: dict[str, list[Any]] = defaultdict(list)
        for value, target in mapping(discriminator.get("mapping")).items():
            named = f"{self._folder}{target}" if text(target) in self._named else text(target)
            values[self._references.canonical(named)].append(value)
        family = dict.fromkeys([ref, *(values if "discriminator" in raw else ())])
        waiting = list(family)
        while waiting:
            unseen = [child for child in self._children.get(waiting.pop(), ()) if child not in family]
            family |= dict.fromkeys(unseen)
            waiting += unseen
        return [
            {
                "if": {
                    "properties": {name: {"enum": values[member] or [self._value(member)]}},
                    "required": [name],
                },
                "then": {"$ref": member},
            }
            for member in list(family)[1:]
            if self._raw(member)
        ]

    def _value(self, ref: str) -> str:
        raw = self._raw(ref)
        return next((text(raw[key]) for key in _OWN_VALUE if key in raw), ref.rpartition("/")[2])
