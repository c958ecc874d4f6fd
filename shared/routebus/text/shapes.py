"""The kinds of value that a request holds, and the kinds that a parameter takes. Each kind is one bit."""

import re
from collections.abc import Sequence

TEXT, NUMBER, DATE, TIME, URL, EMAIL, PATH, REPOSITORY, PHONE, ID = (1 << bit for bit in range(10))

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]{0,4}(?:ary|ch|il|e|y|ust|ber)|t?\.?)"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
QUOTED = r""""[^"\n]{1,300}"|'[^'\n]{1,300}'|“[^”\n]{1,300}”|`[^`\n]{1,300}`"""
_SHAPES = {
    "quoted": (TEXT, rf"(?:{QUOTED})(?!\w)"),
    "url": (URL, r"(?:https?://|www\.)\S+"),
    "email": (EMAIL, r"[\w.+-]{1,64}@\w[\w.-]+"),
    "phone": (PHONE, r"\+\d[\d -]{6,18}\d"),
    "date": (
        DATE,
        rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?/\d\d?/\d{{2,4}}|{_DAY} (?:of )?{_MONTH}(?:,? \d{{4}})?"
        rf"|{_MONTH} (?:the )?{_DAY}(?:,? \d{{4}})?)(?!\d)(?![a-z])",
    ),
    "time": (TIME, r"\d\d?(?::\d\d){1,2}(?: ?[AaPp]\.?[Mm]\b)?|\d\d? ?[AaPp]\.?[Mm]\b"),
    "path": (
        PATH,
        r"(?:~|\.\.?)?/[\w.-][\w./-]*|[A-Z]:\\\S+|[\w-]{1,60}(?:/[\w.-]{1,60}){0,12}"
        r"\.(?:txt|md|py|ipynb|json|ya?ml|toml|csv|pdf|docx?|xlsx?|png|jpe?g|mp[34]|wav|zip|log|html?|xml|sh)\b",
    ),
    "pair": (
        REPOSITORY,
        r"(?!and/or|[a-z]{1,2}/[a-z]{1,2}\b)[a-z][\w.-]{0,60}/[a-zA-Z][\w.-]{0,100}(?![\w/])",
    ),
    "code": (ID | NUMBER, r"[a-z]{1,30}[-_]\d[\w.-]{0,40}"),
    # What follows these words is content to pass on, not a description of the tool.
    "content": (
        TEXT,
        r"(?:titled|saying|that says|called|named) (?![\"'“`])[^\n]{1,300}?"
        r"(?= (?:in|on|to|with|for|and) |[.,?!]\s|$)",
    ),
}
VALUES = re.compile(
    r"(?<![\w/.+-])(?:" + "|".join(f"(?P<{name}>{pattern})" for name, (_, pattern) in _SHAPES.items()) + ")"
)
KINDS = {name: kind for name, (kind, _) in _SHAPES.items()}

_STAND_INS = {
    "pair": "the repository",
    "content": "",
    "code": "",
    "date": "a date",
    "email": "an email address",
}
_INTRODUCTIONS = tuple(
    f"{word} " for word in ("titled", "title", "saying", "called", "named", "message", "to", ":")
)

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


def unquoted(text: str) -> str:
    """A request that is one quotation from end to end holds no quoted value."""
    inner = text.strip()
    whole = inner[:1] == inner[-1:] == '"' and inner.count('"') == 2
    return text.replace('"', " ") if whole else text


def gist(text: str) -> str:
    """`text` less the values that would mislead an encoder: an issue's title is not what is asked."""

    def replace(found: re.Match[str]) -> str:
        introduced = found.lastgroup == "quoted" and text.endswith(_INTRODUCTIONS, 0, found.start())
        return "" if introduced else _STAND_INS.get(found.lastgroup or "", found[0])

    return VALUES.sub(replace, text).strip() or text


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
