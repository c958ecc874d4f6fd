"""The registry's commit log: `v.<N>` is version N, and `tool.<sha256>` a spec as pydantic JSON.

Creating `v.<N>` is at once the atomic write and the version bump. No head key needs to be swapped.
"""

import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec
from pydantic import ValidationError

from routebus.base.errors import NotFoundError, RegistrationError, StorageFormatError
from routebus.base.logs import local_user
from routebus.catalog.lessons import NO_LESSONS, Lessons
from routebus.catalog.snapshot import Entry, Snapshot
from routebus.registry.lessons import load_lessons, store_lessons
from routebus.store.protocol import Store
from routebus_contracts.base import Message, new_id
from routebus_contracts.events import RegistryChanged
from routebus_contracts.specs import ToolSpec

FORMAT = 1
MAX_TOOL_BYTES = 64 * 1024 * 1024
MAX_TOOLS = 200_000
_MANIFEST_EVERY = 100

Manifest = Mapping[str, str]
"""Tool key to the digest of its stored spec, in registration order."""

Changes = dict[str, str | None]


class Commit(Message, kw_only=True):
    """`None` in `changes` removes a tool. Some commits carry the whole manifest, to bound a cold read.

    `lessons` is the digest of what has been learned. Every commit carries it, changed or not.
    """

    format: int = FORMAT
    version: int
    operation: str
    parent: str
    author: str
    at: datetime
    action: str
    changes: Changes
    manifest: dict[str, str] | None = None
    lessons: str = ""

    def event(self) -> RegistryChanged:
        return RegistryChanged(
            id=self.operation,
            caller=self.author,
            registry_version=self.version,
            action=self.action,
            put=[key for key, digest in self.changes.items() if digest],
            removed=[key for key, digest in self.changes.items() if not digest],
        )


class State(msgspec.Struct, frozen=True):
    version: int = 0
    manifest: Manifest = {}
    commit_digest: str = ""
    lessons: str = ""


def _sha(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _applied(manifest: dict[str, str], changes: Changes) -> dict[str, str]:
    for key, digest in changes.items():
        if digest is None:
            manifest.pop(key, None)
        else:
            manifest[key] = digest
    return manifest


def _decode(stored: bytes) -> Commit:
    try:
        fields: dict[str, Any] = msgspec.json.decode(stored, type=dict)
        if fields.get("format") != FORMAT:
            raise StorageFormatError(f"the registry is in format {fields.get('format')}; upgrade Routebus")
        return msgspec.convert(fields, Commit)
    except msgspec.DecodeError as error:
        raise StorageFormatError(f"a registry commit is damaged ({error}); restore a backup") from None


class CommitLog:
    def __init__(
        self,
        store: Store,
        author: str | None = None,
        on_commit: Callable[[Commit], Awaitable[None]] | None = None,
    ) -> None:
        self.store = store
        self.author = author
        self.on_commit = on_commit
        self._state = State()
        self._lessons = "", NO_LESSONS

    async def head(self) -> State:
        """The newest state. When nothing has changed this is one read of an absent key."""
        state = self._state
        if (version := await self._newest(state.version)) > state.version:
            state = await self._fold(state, version)
            self._state = max(self._state, state, key=lambda s: s.version)
        return state

    async def state(self, version: int | None = None) -> State:
        head = await self.head()
        if version is None or version == head.version:
            return head
        if not 0 <= version < head.version:
            raise NotFoundError(f"the registry has no version {version}; its newest is {head.version}")
        return await self._fold(State(), version)

    async def snapshot(self, version: int | None = None, previous: Snapshot | None = None) -> Snapshot:
        """Only the tools that differ from `previous` are read."""
        state = await self.state(version)
        if previous and previous.version == state.version:
            return previous
        known = previous.entries if previous else {}
        stale = {k: d for k, d in state.manifest.items() if k not in known or known[k].digest != d}
        tools = await self.load(stale.values())
        fresh = {key: Entry(tool, digest) for (key, digest), tool in zip(stale.items(), tools, strict=True)}
        entries = {key: fresh.get(key) or known[key] for key in state.manifest}
        return Snapshot(state.version, entries, await self.lessons(state))

    async def lessons(self, state: State) -> Lessons:
        if (known := self._lessons)[0] != state.lessons:
            known = self._lessons = state.lessons, await load_lessons(self.store, state.lessons)
        return known[1]

    async def load(self, digests: Iterable[str]) -> list[ToolSpec]:
        """Newly parsed specs, shared with nobody."""
        wanted = list(digests)
        tools = []
        for digest, stored in zip(
            wanted, await self.store.get_many([f"tool.{d}" for d in wanted]), strict=True
        ):
            if stored is None or _sha(stored) != digest:
                raise StorageFormatError(f"the stored tool {digest[:12]} is missing or damaged")
            try:
                tools.append(ToolSpec.model_validate_json(stored))
            except ValidationError as error:
                raise StorageFormatError(f"a stored tool needs a newer Routebus: {error}") from None
        return tools

    async def history(self) -> AsyncIterator[Commit]:
        """Newest first."""
        for version in range((await self.head()).version, 0, -1):
            yield (await self._commits(version, version))[0][0]

    async def put(
        self, tools: Iterable[ToolSpec], *, replace: bool = False, expected_version: int | None = None
    ) -> int:
        """Register every tool or none. Returns the new version."""
        digests: Changes = {}
        blobs = {}
        for tool in tools:
            if tool.key in digests:
                raise RegistrationError(f"{tool.key!r} appears twice in one import")
            stored = _serialised(tool)
            digests[tool.key] = _sha(stored)
            blobs[f"tool.{digests[tool.key]}"] = stored

        def changes(state: State) -> Changes:
            if expected_version not in (None, state.version):
                raise RegistrationError("the registry changed meanwhile; try again")
            if not replace and (taken := [key for key in digests if key in state.manifest]):
                raise RegistrationError(
                    f"{taken[0]!r} is already registered; replace it or choose another name"
                )
            if len(state.manifest) + len(digests.keys() - state.manifest.keys()) > MAX_TOOLS:
                raise RegistrationError(f"a registry holds {MAX_TOOLS:,} tools at most; remove some")
            return digests

        changes(await self.head())  # refuse before storing blobs, which are never collected
        await self.store.create_many(blobs)
        return await self._commit("put", changes)

    async def remove(self, keys: Iterable[str]) -> int:
        removed: Changes = dict.fromkeys(keys)

        def changes(state: State) -> Changes:
            for key in removed.keys() - state.manifest.keys():
                raise KeyError(key)
            return removed

        return await self._commit("remove", changes)

    async def teach(self, lessons: Lessons, expected_version: int) -> int:
        """Replace what has been learned, unless the registry has changed since it was measured."""

        def changes(state: State) -> Changes:
            if state.version != expected_version:
                raise RegistrationError("the registry changed meanwhile; try again")
            return {}

        changes(await self.head())
        return await self._commit("learn", changes, await store_lessons(self.store, lessons))

    async def rollback(self, version: int) -> int:
        """Commit a new version that holds what `version` held."""
        earlier = await self.state(version)
        target = earlier.manifest

        def changes(state: State) -> Changes:
            keys = {**target, **state.manifest}
            return {key: target.get(key) for key in keys if target.get(key) != state.manifest.get(key)}

        return await self._commit(f"rollback to {version}", changes, earlier.lessons)

    async def _surviving(self, state: State, changes: Changes) -> str:
        """What was learned lapses with its route, so a later route of that name starts afresh."""
        if not state.lessons:
            return ""
        replaced = [key for key in changes if key in state.manifest]
        before = Snapshot.of(await self.load(state.manifest[key] for key in replaced))
        after = Snapshot.of(await self.load(filter(None, map(changes.get, replaced))))
        lessons = await self.lessons(state)
        kept = lessons.keeping(lambda route: after.route(route) or not before.route(route))
        return state.lessons if kept is lessons else await store_lessons(self.store, kept)

    async def _commit(
        self, action: str, changes: Callable[[State], Changes], lessons: str | None = None
    ) -> int:
        operation = new_id("commit")
        while True:
            state = await self.head()
            changed = changes(state)
            learned = await self._surviving(state, changed) if lessons is None else lessons
            if not changed and learned == state.lessons:
                return state.version
            version = state.version + 1
            commit = Commit(
                version=version,
                operation=operation,
                parent=state.commit_digest,
                author=self.author or local_user(),
                at=datetime.now(UTC),
                action=action,
                changes=changed,
                manifest=None if version % _MANIFEST_EVERY else _applied(dict(state.manifest), changed),
                lessons=learned,
            )
            stored = msgspec.json.encode(commit)
            if await self.store.create(f"v.{version}", stored) == stored:
                if self.on_commit:
                    await self.on_commit(commit)
                return version

    async def _newest(self, known: int) -> int:
        """Versions have no gaps, so gallop past the end and then bisect."""
        step = 1
        while await self.store.get(f"v.{known + step}") is not None:
            known, step = known + step, step * 2
        while step := step // 2:
            if await self.store.get(f"v.{known + step}") is not None:
                known += step
        return known

    async def _fold(self, state: State, version: int) -> State:
        manifest, digest, lessons = dict(state.manifest), state.commit_digest, state.lessons
        first = max(state.version + 1, version - version % _MANIFEST_EVERY)
        for commit, own_digest in await self._commits(first, version):
            if commit.manifest is None and commit.parent != digest:
                raise StorageFormatError(f"registry version {commit.version} does not follow the one before")
            manifest = _applied(manifest, commit.changes) if commit.manifest is None else commit.manifest
            digest, lessons = own_digest, commit.lessons
        return State(version, manifest, digest, lessons)

    async def _commits(self, first: int, last: int) -> list[tuple[Commit, str]]:
        stored = await self.store.get_many([f"v.{version}" for version in range(first, last + 1)])
        return [(_decode(one or b""), _sha(one or b"")) for one in stored]


def _serialised(tool: ToolSpec) -> bytes:
    try:
        stored = tool.model_dump_json(exclude_defaults=True).encode()
        if len(stored) > MAX_TOOL_BYTES:
            raise ValueError(f"it is larger than {MAX_TOOL_BYTES >> 20} MiB")
        # A list changed in place escapes validation, and one unreadable spec would stop every reader.
        ToolSpec.model_validate_json(stored)
    except ValueError as error:
        raise RegistrationError(f"{tool.key!r} cannot be stored: {error}") from None
    return stored
