"""Labelled requests, and folders of them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from routebus.base.errors import InputError, TooLargeError
from routebus_contracts.plans import MAX_QUERY_CHARS

MAX_BYTES = 64 * 2**20
CASES_FILE, CATALOG_FILE = "cases.jsonl", "catalog.json"


class Case(msgspec.Struct, kw_only=True):
    """No `expected` route means that none is right. With the tag `multi` all are needed; else any one."""

    query: str
    expected: list[str]
    id: str | int = ""
    arguments: dict[str, list[Any]] | None = None
    tags: list[str] = []

    def __post_init__(self) -> None:
        if not self.query.strip() or len(self.query) > MAX_QUERY_CHARS:
            raise ValueError(f"`query` must have from 1 to {MAX_QUERY_CHARS:,} characters")
        if self.arguments and not self.expected:
            raise ValueError("`arguments` needs an `expected` route")

    @property
    def english(self) -> bool:
        """Unless it is tagged with another language."""
        return not any(tag.startswith("lang:") and tag != "lang:en" for tag in self.tags)


@dataclass(frozen=True, slots=True)
class Suite:
    """Without a `catalog`, the cases are for whatever target the user names."""

    name: str
    cases: list[Case]
    catalog: Path | None = None


def read_suites(path: Path) -> list[Suite]:
    """A file of cases, a suite's folder, or a folder of such folders."""
    if not path.is_dir():
        return [Suite(path.stem, read_cases(path))]
    files = [path / CASES_FILE] if (path / CASES_FILE).exists() else sorted(path.glob(f"*/{CASES_FILE}"))
    if not files:
        raise InputError(f"{path} holds no {CASES_FILE}, and neither does any folder in it")
    catalogs = [file.with_name(CATALOG_FILE) for file in files]
    return [
        Suite(file.absolute().parent.name, read_cases(file), catalog if catalog.exists() else None)
        for file, catalog in zip(files, catalogs, strict=True)
    ]


def read_cases(path: Path) -> list[Case]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise TooLargeError(f"{path} is larger than {MAX_BYTES >> 20} MiB; split it")
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    # `splitlines` would also cut at separators that a JSON string may hold.
    lines = enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)
    cases = [_case(line, path, number) for number, line in lines if line.strip()]
    if not cases:
        raise InputError(f"{path} holds no cases")
    return cases


def _case(line: str, path: Path, number: int) -> Case:
    try:
        case = msgspec.json.decode(line, type=Case)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{path}, line {number}: {error}. Each line is one case, "
            'such as {"query": "list open issues", "expected": ["gitea.issueListIssues"]}'
        ) from None
    if case.id == "":
        case.id = f"line {number}"
    return case
