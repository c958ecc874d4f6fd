"""What a call carries that should not last as long as its record: secret arguments, and the response.

| key on the shelf | holds | until |
| --- | --- | --- |
| `calls.<name>` | a job's calls, where an argument is sensitive | every call has ended |
| `result.<name>`, `part.<name>.<n>` | a result, and large data in pieces | its time is up |
| `secret.<name>` | the result as it came, where it holds a secret | the caller has it, or its time is up |
"""

from collections.abc import Callable
from typing import Any

import msgspec

from routebus.base.errors import NotFoundError
from routebus.journal.secret_words import names_a_secret
from routebus.journal.sensitive import mask_names
from routebus.store.protocol import Shelf
from routebus.store.recent import Recent
from routebus_contracts.base import Message, new_id
from routebus_contracts.executions import CallRequest, CallResult
from routebus_contracts.jsontext import from_json, to_json

_ENVELOPE_BYTES = 60 * 1024
_SEARCHED_BYTES = 32 * 1024
_MASKED = "secrets in this result were given to its caller once, and are not kept"


class Kept(Message, kw_only=True, omit_defaults=True):
    """Where a result is. With `parts`, its data and content are in that many pieces of JSON."""

    name: str
    parts: int = 0
    secret: bool = False


class Belongings:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf, self._recent = shelf, Recent()
        self._inline_bytes = max(shelf.max_bytes - _ENVELOPE_BYTES, shelf.max_bytes // 2)
        self._part_bytes = min(shelf.max_bytes // 2, 512 * 1024)  # a reply carries it as Base64

    async def keep_calls(self, calls: list[CallRequest], seconds: float) -> Kept:
        kept, text = Kept(name=new_id("kept")), to_json(calls)
        for start in range(0, len(text), self._shelf.max_bytes):
            piece = text[start : start + self._shelf.max_bytes]
            await self._shelf.put(f"calls.{kept.name}.{kept.parts}", piece, seconds)
            kept.parts += 1
        return kept

    async def calls(self, kept: Kept) -> list[CallRequest] | None:
        pieces = [await self._shelf.get(f"calls.{kept.name}.{number}") for number in range(kept.parts)]
        return from_json(b"".join(filter(None, pieces)), list[CallRequest]) if all(pieces) else None

    async def erase_calls(self, kept: Kept) -> None:
        for number in range(kept.parts):
            await self._shelf.erase(f"calls.{kept.name}.{number}")

    def is_plain(self, result: CallResult, scrub: Callable[[Any], Any]) -> bool:
        """Whether `keep` would store it as it is, in one piece."""
        size = len(to_json(result))
        return size <= min(_SEARCHED_BYTES, self._inline_bytes) and _masked(result, scrub) == result

    async def keep(self, result: CallResult, calls: int, seconds: float, scrub: Callable[[Any], Any]) -> Kept:
        """`calls` share one reply. `scrub` takes out the call's sensitive arguments, which tools do echo."""
        kept, (rest, data) = Kept(name=new_id("kept")), result.split()
        if len(data) > self._inline_bytes // calls:
            for start in range(0, len(data), self._part_bytes):
                piece = data[start : start + self._part_bytes]
                await self._shelf.put(f"part.{kept.name}.{kept.parts}", piece, seconds)
                kept.parts += 1
            result = rest
        # A long result is read in stretches, which must all be of one text.
        elif len(data) <= _SEARCHED_BYTES and (masked := _masked(result, scrub)) != result:
            await self._shelf.put(f"secret.{kept.name}", to_json(result), seconds)
            kept.secret, result = True, msgspec.structs.replace(masked, warnings=[*masked.warnings, _MASKED])
        await self._shelf.put(f"result.{kept.name}", stored := to_json(result), seconds)
        self._recent.put(kept.name, stored)
        return kept

    async def result(self, kept: Kept, *, whole: bool = False) -> CallResult | None:
        """`None` once its time is up. Data that is in parts is left out, unless `whole`."""
        stored = kept.secret and await self._shelf.get(f"secret.{kept.name}")
        stored = stored or self._recent.get(kept.name) or await self._shelf.get(f"result.{kept.name}")
        if not stored:
            return None
        result = from_json(stored, CallResult)
        if whole and kept.parts:
            try:
                result.join(b"".join([await self.part(kept, n) for n in range(kept.parts)]))
            except NotFoundError:
                return None
        return result

    async def part(self, kept: Kept, number: int) -> bytes:
        if (piece := await self._shelf.get(f"part.{kept.name}.{number}")) is None:
            raise NotFoundError("that part of the response is not kept; see executor.result_seconds")
        return piece

    async def erase_secret(self, kept: Kept) -> None:
        if kept.secret:
            await self._shelf.erase(f"secret.{kept.name}")


def _masked(result: CallResult, scrub: Callable[[Any], Any]) -> CallResult:
    data = mask_names({"": result.data}, set())[0][""] if names_a_secret(result.data) else result.data
    # An MCP tool's text may say again whatever its data holds.
    content = scrub(result.content) if data is result.data else []
    return msgspec.structs.replace(result, data=scrub(data), content=content, error=scrub(result.error))
