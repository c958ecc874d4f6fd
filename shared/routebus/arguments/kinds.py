"""What kind of value a parameter takes, judged from its name and description, and what fits each kind."""

import re

from routebus.text.words import stem_set

_BY_WORD = {
    word: kind
    for kind, words in {
        "zone": "timezone",
        "email": "email mail cc bcc",
        "url": "url uri link website endpoint webhook",
        "host": "ip host hostname domain server cidr",
        "phone": "phone telephone mobile",
        "path": "path file filename filepath directory",
        "date": "date day deadline birthday dob",
        "time": "time",
        "datetime": "datetime timestamp since until before after",
        "period": "period timeframe duration era range season frame",
        "year": "year",
        "id": "id number key code token uuid sid hash index symbol ticker sku isbn password",
        "revision": "branch ref revision sha commit commitish version",
        "pattern": "pattern glob regex",
        "place": """location city country state region address destination origin place area county province
            district venue town airport site zone""",
        "person": """author artist user username owner player actor director person assignee recipient sender
            customer athlete creator singer login member""",
        "text": """text message body content description comment note prompt question sentence summary subject
            topic reason input statement""",
        "query": "query q keyword term search",
        "name": "name title",
        "currency": "currency",
        "language": "language locale",
        "formula": "function expression equation formula",
        "category": """type category genre method style mode format kind level status unit algorithm color
            material technique role gender class""",
    }.items()
    for word in stem_set(words)
}
_BY_FORMAT = {
    "date": "date", "date-time": "datetime", "time": "time", "email": "email", "uri": "url", "url": "url",
    "ipv4": "host", "ipv6": "host", "hostname": "host", "uuid": "id", "phone-number": "phone",
}  # fmt: skip
_WHOLE_PHRASES = {
    "zone": re.compile(r"\btime ?zone\b|\biana\b"),
    "email": re.compile(r"\be-?mail address"),
    "host": re.compile(r"\bip address"),
    "phone": re.compile(r"\bphone number"),
}
_ENDS = stem_set("destination origin")
_GIT = re.compile(r"\b(?:branch|commit|release)")
_NAME_WORDS = stem_set("name code")

# For each kind of parameter, the kinds of mention that fit it exactly, well and fairly. Any other
# is a misfit, which only a label can make up for.
_FITS = {
    "zone": ("zone", "", ""),
    "email": ("email", "", "text"),
    "url": ("url host", "path", "text ip"),
    "host": ("ip host", "code", "text url path"),
    "phone": ("phone", "number", "text code"),
    "path": ("path", "pair text url", "code phrase name host"),
    "revision": ("revision", "code text", "pair phrase name path number"),
    "pattern": ("glob", "text path code", "phrase name pair"),
    "query": ("", "text tail name", "phrase code formula path pair host revision"),
    "date": ("moment", "", "text"),
    "time": ("moment", "", "text span"),
    "datetime": ("moment", "", "text"),
    "period": ("span", "moment text", "name number phrase code"),
    "year": ("", "number", "text"),
    "id": ("code", "number text revision", "name handle pair"),
    "place": ("address", "name region text country", "code phrase"),
    "person": ("handle", "name text code", "email phrase"),
    "text": ("", "text tail", "name phrase code formula"),
    "name": ("", "text name tail code host", "phrase path pair handle revision"),
    "currency": ("currency", "", "text name"),
    "language": ("language", "text", "name"),
    "formula": ("formula", "text", "code"),
    "category": ("", "text phrase", "name code"),
    "thing": ("", "text name code path url email ip host revision", "phrase pair handle"),
    "repository": ("pair url", "path", ""),
    "number": ("", "number", ""),
}
FITS = {
    kind: {
        mention: grade
        for grade, mentions in zip(("fits_exactly", "fits_well", "fits_fairly"), grades, strict=True)
        for mention in mentions.split()
    }
    for kind, grades in _FITS.items()
}


def kind_of(words: tuple[str, ...], opening: tuple[str, ...], description: str, declared: object) -> str:
    """The kind of a string parameter, from the stems of its name and of its description's opening words."""
    if isinstance(declared, str) and declared in _BY_FORMAT:
        return _BY_FORMAT[declared]
    kinds = [_BY_WORD[word] for word in words if word in _BY_WORD]
    head = _BY_WORD.get(words[-1]) if words else None
    if words[-2:] == ("time", "zone") or (head == "name" and "zone" in kinds):
        return "zone"
    if len(words) > 1 and words[-1] in _NAME_WORDS:
        inner = _BY_WORD.get(words[-2])
        head = (
            inner
            if inner in ("place", "person", "path", "currency", "language", "host", "revision")
            else head
        )
    if head in (None, "place", "person", "id"):
        for kind, pattern in _WHOLE_PHRASES.items():
            if pattern.search(description, 0, 60):
                return kind
    if head == "place" and words[-1] in _ENDS and not description:
        return "thing"
    versioned = words[:1] in (("tag",), ("head",), ("base",), ("target",)) and head in (None, "name")
    if versioned and (_GIT.search(description, 0, 60) or words == ("tag", "name")):
        return "revision"
    if head == "place" and ("email" in kinds or "host" in kinds):
        return kinds[0]
    if "date" in kinds and head in (None, "time"):
        return "datetime" if head else "date"
    return head or next((_BY_WORD[word] for word in opening if word in _BY_WORD), "thing")
