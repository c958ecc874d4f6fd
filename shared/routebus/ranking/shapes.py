"""The kinds of value that a request holds, and the kinds that a parameter takes. Each kind is one bit."""

from collections.abc import Sequence

TEXT, NUMBER, DATE, TIME, URL, EMAIL, PATH, REPOSITORY, PHONE, ID = (1 << bit for bit in range(10))

KINDS = {
    "text": TEXT,
    "title": TEXT,
    "date": DATE,
    "time": TIME,
    "url": URL,
    "email": EMAIL,
    "path": PATH,
    "pair": REPOSITORY,
    "phone": PHONE,
    "code": ID | NUMBER,
}
"""By the kind that a reading gives a value. The words of any other kind are ranked as words."""

_NAMED = {
    word: kind
    for kind, names in {
        DATE: "date day since until before after timestamp datetime deadline",
        TIME: "time timestamp datetime",
        URL: "url uri link website",
        EMAIL: "email recipient",
        PATH: "path paths file filename filepath directory dir folder source destination",
        REPOSITORY: "repo repository",
        PHONE: "phone to",
    }.items()
    for word in names.split()
}
_PAGING = frozenset(("page", "offset", "cursor"))
_IDS = frozenset(("id", "ids", "sid", "uuid", "index"))


def is_id(name: Sequence[str]) -> bool:
    return bool(name) and name[-1] in _IDS


def parameter_kinds(name: Sequence[str], json_type: object, enumerated: bool) -> int:
    """`name` is the words of the parameter's name."""
    last = name[-1] if name else ""
    if enumerated or json_type == "boolean" or last in _PAGING:
        return 0
    if is_id(name):
        return ID
    if json_type in ("integer", "number"):
        return NUMBER
    return _NAMED.get(last) or (DATE if "date" in name else TEXT)
