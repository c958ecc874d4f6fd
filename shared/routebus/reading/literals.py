"""Values that are copied as written: quotations, addresses, paths, ids and formulas."""

import re
from collections.abc import Iterator

from routebus.reading.numbers import numeral
from routebus.reading.tokens import Sentence, Value
from routebus.text.grammar import FILLERS, PREPOSITIONS
from routebus.text.words import word_set

_SHAPE = re.compile(
    r"""(?P<url>[a-z][a-z0-9+]{1,15}://\S+|www\.\S+)
    |(?P<email>[\w.+%-]++@[\w-]++(?:\.[\w-]++)++)
    |(?P<ip>(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?:[/:][0-9]{1,5})?|(?=.*::|(?:[^:]*+:){7})[0-9a-fA-F:]{3,39})
    |(?P<host>(?:[\w-]++\.)+(?:com|org|net|io|dev|edu|gov|co|ai|app|info|uk|de|test|local|example)(?:[/:]\S*)?)
    |(?P<phone>\+[0-9][0-9 -]{6,18}|[0-9]{3}-[0-9]{3}-[0-9]{4})
    |(?P<glob>(?=[^*]*+\*[./\w*])(?![0-9])[\w./*-]++|[\w./-]++\*)
    |(?P<revision>(?:feature|feat|fix|bugfix|hotfix|release|chore|origin|refs)/[\w./-]++|HEAD[~^0-9]*+
        |v[0-9]++(?:\.[0-9]++){1,3}(?:-[\w.]++)?|(?:[0-9]++\.){2}[0-9]++|(?=[a-f]*+[0-9])(?=[0-9]*+[a-f])[0-9a-f]{7,40})
    |(?P<pair>\w[\w.-]*+/[\w-]++)
    |(?P<path>(?:[~./\\]|[A-Z]:[/\\])[^\n]+|[^\s/\\]++[/\\]\S*|(?![a-zA-Z]\.[a-zA-Z]$)[\w.-]+\.[A-Za-z][A-Za-z0-9]{0,6})
    |(?P<code>(?=\S*[0-9_@\#]|\S*[a-z][A-Z])\S+)""",
    re.VERBOSE,
)
_STREET = re.compile(
    r"""(?<![\w.,])[0-9]{1,6}[A-Za-z]?\ (?:[\w.']{1,30}\ ){1,4}?
    (?:(?i:street|avenue|ave|boulevard|blvd|rd)|St|Road|Lane|Ln|Drive|Dr|Way|Court|Place|Square|Parkway|Highway)\b
    (?:\.?,(?:\ [A-Z][\w'-]{1,30}){1,3}){0,3}(?:,?\ [0-9]{5}\b)?""",
    re.VERBOSE,
)
_STREET_WORDS = word_set(
    "street st avenue ave road rd boulevard blvd lane ln drive dr way court place square parkway highway"
)
_TERM = r"(?:[0-9.]{0,9}\*?[a-z](?:(?:\^|\*\*)[0-9]{1,3})?|[0-9][0-9.]{0,9})(?![\w^])"
_FORMULA = re.compile(rf"(?<![\w^])-?{_TERM}(?: ?[-+*/] ?{_TERM}){{0,30}}")
_PHONE = re.compile(
    r"(?<!\w)(?:\+[0-9]{1,3}(?: \(?[0-9]{1,6}\)?){1,4}[ -][0-9]{2,8}|\([0-9]{3}\) [0-9]{3}-[0-9]{4})\b"
)
_BRANCHES = word_set("main master develop trunk HEAD")
MAX_SHAPE_CHARS = 2_000


def shape(text: str) -> str | None:
    """url, email, ip, host, phone, glob, revision, pair (a/b), path or code."""
    match = _SHAPE.fullmatch(text) if len(text) <= MAX_SHAPE_CHARS and text[:1].strip() else None
    return match.lastgroup if match else None


def read_literals(sentence: Sentence, taken: set[int]) -> Iterator[Value]:
    """Quotations, and single tokens whose shape tells what they are."""
    has_root = "/" in sentence.lowers or "~" in sentence.lowers
    for index in range(sentence.size) if has_root else sentence.shaped:
        token = sentence.tokens[index]
        if token.kind == "quoted":
            yield _quotation(sentence, index)
        elif token.kind == "literal" and index not in taken:
            mention = sentence.mention(shape(token.text) or "code", index, index)
            if mention.kind == "pair" and _is_shorthand(token.text):
                mention.kind = "code"
            elif mention.kind == "code" and token.text[0] == "@":
                mention = Value("handle", token.text[1:], index, index, mention.start + 1, mention.end)
            yield mention
        elif token.text in ("/", "~") and sentence.lowers[index - 1] in PREPOSITIONS:
            yield sentence.mention("path", index, index)


def _is_shorthand(pair: str) -> bool:
    """CI/CD, and/or, 24/7 and w/o have the shape of acme/site."""
    parts = pair.split("/")
    return pair.isupper() or all(
        part.isdigit() or len(part) == 1 or part.lower() in FILLERS for part in parts
    )


def read_branches(sentence: Sentence) -> Iterator[Value]:
    """The branch names that are ordinary words."""
    for index, token in enumerate(sentence.tokens):
        if token.text in _BRANCHES:
            yield sentence.mention("revision", index, index)


def read_phones(sentence: Sentence) -> Iterator[Value]:
    for match in _PHONE.finditer(sentence.text, 0, sentence.ends[-1]) if sentence.shaped else ():
        mention = sentence.mention_at("phone", *match.span(), match[0])
        if sentence.tokens[mention.first].kind != "quoted":
            yield mention


def _quotation(sentence: Sentence, index: int) -> Value:
    text = sentence.tokens[index].text[1:-1]
    quantity = numeral(text)
    kind = "number" if quantity else shape(text) or "text"
    start, end = sentence.starts[index] + 1, sentence.ends[index] - 1
    return Value(kind, quantity or text.replace('\\"', '"'), index, index, start, end, ("quoted",))


def read_addresses(sentence: Sentence) -> Iterator[Value]:
    if not _STREET_WORDS.isdisjoint(sentence.lowers):
        for match in _STREET.finditer(sentence.text, 0, sentence.ends[-1]):
            mention = sentence.mention_at("address", *match.span(), match[0])
            inner = sentence.tokens[mention.first + 1 : mention.first + 3]
            if sentence.tokens[mention.first].kind != "quoted" and all(t.kind != "filler" for t in inner[:1]):
                yield mention


def read_formulas(sentence: Sentence) -> Iterator[Value]:
    for match in _FORMULA.finditer(sentence.text, 0, sentence.ends[-1]):
        if any(sign in match[0][1:] for sign in "^*+-/"):
            yield sentence.mention_at("formula", *match.span(), match[0])
