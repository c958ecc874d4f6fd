"""Bytes to JSON values, within the limits."""

import gc
import re
from typing import Any

import msgspec

from routebus.base.errors import SchemaSourceError, TooLargeError
from routebus.sources.limits import MAX_DEPTH, MAX_VALUES

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


def decode(data: bytes, location: str, warnings: list[str]) -> Any:
    try:
        source = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SchemaSourceError(f"line {line} is not UTF-8 text; save the file as UTF-8") from None
    start = source.lstrip()[:1]
    if start == "<":
        raise SchemaSourceError("it is HTML or XML; give the address of the JSON or YAML document itself")
    suffix = location.lower().rpartition(".")[2]
    if (start and suffix == "json") or (start in ("{", "[") and suffix not in ("yaml", "yml")):
        value = _parse_json(source)
    else:
        from routebus.sources.yaml_values import parse_yaml

        value = parse_yaml(source, warnings)
    if value is None:
        raise SchemaSourceError("it is empty")
    check_depth(value)
    return value


def _parse_json(source: str) -> Any:
    # Counted first, since a value in memory can be thirty times its text.
    if len(source) > MAX_VALUES and sum(map(source.count, ",[{")) > MAX_VALUES:
        raise TooLargeError(f"it holds more than {MAX_VALUES:,} values; split it")
    try:
        return msgspec.json.decode(source)
    except RecursionError:
        raise TooLargeError(_TOO_DEEP) from None
    except msgspec.DecodeError as error:
        problem = str(error).removeprefix("JSON is malformed: ")
        if at := re.search(r" \(byte (\d+)\)", problem):
            before = source.encode()[: int(at[1])]
            line = before.count(b"\n") + 1
            problem = f"line {line}: {problem[: at.start()]}"
        raise SchemaSourceError(f"it is not valid JSON: {problem}") from None


def check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        # The members of every list and dict at one level, without a Python step for each.
        if not (level := gc.get_referents(*level)):
            return
    raise TooLargeError(_TOO_DEEP)
