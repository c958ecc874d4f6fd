"""Choosing among the media types of a request or response."""

from collections.abc import Iterable

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

_PREFERRED = (JSON, "application/merge-patch+json")
_ANYTHING = ("*/*", "application/*", "application/*+json")


def essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    kind = essence(media_type)
    return kind.endswith(("/json", "+json")) or kind in _ANYTHING


def is_json_lines(media_type: str) -> bool:
    return essence(media_type).endswith(("ndjson", "jsonl", "jsonlines"))


def is_form(media_type: str) -> bool:
    return essence(media_type) in (FORM, MULTIPART)


def is_text(media_type: str) -> bool:
    kind = essence(media_type)
    return kind.startswith("text/") or kind.endswith(("xml", "yaml", "sdp", "graphql"))


def best(media_types: Iterable[str]) -> str | None:
    """JSON, then a form, then the first listed."""

    def rank(media_type: str) -> tuple[bool, ...]:
        kind = essence(media_type)
        return (*(kind != liked for liked in _PREFERRED), not is_json(kind), kind != FORM, kind != MULTIPART)

    return min(media_types, key=rank, default=None)
