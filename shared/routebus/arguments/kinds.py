"""What kind of value a parameter takes, judged from its name and description, and what fits each kind."""

import re

from routebus.arguments.words import stem_set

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
        "id": "id number key code token uuid sha sid hash index symbol ticker sku isbn version ref password",
        "place": """location city country state region address destination origin place area county province
            district venue town airport site zone""",
        "person": """author artist user username owner player actor director person assignee recipient sender
            customer athlete creator singer login member""",
        "text": """text message body content description comment note query q prompt question sentence summary
            keyword term search subject topic reason input statement""",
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
    "ipv4": "host", "ipv6": "host", "hostname": "host", "uuid": "id",
}  # fmt: skip
_WHOLE_PHRASES = {
    "zone": re.compile(r"\btime ?zone\b|\biana\b"),
    "email": re.compile(r"\be-?mail address"),
    "host": re.compile(r"\bip address"),
    "phone": re.compile(r"\bphone number"),
}
_NAME_WORDS = stem_set("name code")

# For each kind of parameter, the kinds of mention that fit it exactly, well and fairly. Any other
# is a misfit, which only a label can make up for.
_FITS = {
    "zone": ("zone", "", ""),
    "email": ("email", "", "text"),
    "url": ("url host", "path", "text ip"),
    "host": ("ip host", "code", "text url path"),
    "phone": ("phone", "number", "text code"),
    "path": ("path pair", "text url", "code phrase name host"),
    "date": ("moment", "", "text"),
    "time": ("moment", "", "text span"),
    "datetime": ("moment", "", "text"),
    "period": ("span", "moment text", "name number phrase code"),
    "year": ("", "number", "text"),
    "id": ("code", "number text", "name handle pair"),
    "place": ("address", "name region text country", "code phrase"),
    "person": ("handle", "name text code", "email phrase"),
    "text": ("", "text tail", "name phrase code formula"),
    "name": ("", "text name", "code phrase path pair tail host handle"),
    "currency": ("currency", "", "text name"),
    "language": ("language", "text", "name"),
    "formula": ("formula", "text", "code"),
    "category": ("", "text phrase", "name code"),
    "thing": ("", "text name", "code phrase path pair url email host handle"),
    "repository": ("pair", "", ""),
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
        head = inner if inner in ("place", "person", "path", "currency", "language", "host") else head
    if head in (None, "place", "person", "id"):
        for kind, pattern in _WHOLE_PHRASES.items():
            if pattern.search(description, 0, 60):
                return kind
    if head == "place" and ("email" in kinds or "host" in kinds):
        return kinds[0]
    if "date" in kinds and head in (None, "time"):
        return "datetime" if head else "date"
    return head or next((_BY_WORD[word] for word in opening if word in _BY_WORD), "thing")
