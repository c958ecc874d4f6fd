"""Values that are copied as written: quotations, addresses, paths, ids, names and phrases."""

import re
from collections.abc import Iterator

from routebus.arguments.numbers import numeral
from routebus.arguments.sentence import Mention, Sentence, Token
from routebus.arguments.words import PREPOSITIONS, word_set

_SHAPE = re.compile(
    r"""(?P<url>[a-z][a-z0-9+]{1,15}://\S+|www\.\S+)
    |(?P<email>[\w.+%-]++@[\w-]++(?:\.[\w-]++)++)
    |(?P<ip>(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?:[/:][0-9]{1,5})?|(?=.*::|(?:[^:]*+:){7})[0-9a-fA-F:]{3,39})
    |(?P<host>(?:[\w-]++\.)+(?:com|org|net|io|dev|edu|gov|co|ai|app|info|uk|de|test|local|example)(?:[/:]\S*)?)
    |(?P<phone>\+[0-9][0-9 -]{6,18}|[0-9]{3}-[0-9]{3}-[0-9]{4})
    |(?P<pair>\w[\w.-]*+/[\w-]++)
    |(?P<path>(?:[~./\\]|[A-Z]:[/\\])[^\n]+|[^\s/\\]++[/\\]\S*|[\w*-][\w.*-]+\.[A-Za-z][A-Za-z0-9]{1,6})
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
_IN_NAMES = word_set("of the de del da di von van der la le bin al &")
_ABBREVIATIONS = word_set("st mt dr mr mrs ms ft prof")
_OPENS_TEXT = word_set('saying says reading titled : "')
_TEXT_LABELS = word_set("message text content body comment note description title titled subject")
_NOT_TEXT = PREPOSITIONS | word_set("is and or that should")
MAX_SHAPE_CHARS = 2_000


def shape(text: str) -> str | None:
    """url, email, ip, host, phone, pair (a/b), path or code."""
    match = _SHAPE.fullmatch(text) if len(text) <= MAX_SHAPE_CHARS and text[:1].strip() else None
    return match.lastgroup if match else None


def read_literals(sentence: Sentence, taken: set[int]) -> Iterator[Mention]:
    """Quotations, and single tokens whose shape tells what they are."""
    for index, token in enumerate(sentence.tokens):
        if token.kind == "quoted":
            yield _quotation(sentence, index)
        elif token.kind == "literal" and index not in taken:
            mention = sentence.mention(shape(token.text) or "code", index, index)
            if mention.kind == "code" and token.text[0] == "@":
                mention = Mention("handle", token.text[1:], index, index, mention.start + 1, mention.end)
            yield mention


def _quotation(sentence: Sentence, index: int) -> Mention:
    text = sentence.tokens[index].text[1:-1]
    quantity = numeral(text)
    kind = "number" if quantity else shape(text) or "text"
    start, end = sentence.starts[index] + 1, sentence.ends[index] - 1
    return Mention(kind, quantity or text.replace('\\"', '"'), index, index, start, end, ("quoted",))


def read_addresses(sentence: Sentence) -> Iterator[Mention]:
    if not _STREET_WORDS.isdisjoint(sentence.lowers):
        for match in _STREET.finditer(sentence.text, 0, sentence.ends[-1]):
            mention = sentence.mention_at("address", *match.span(), match[0])
            inner = sentence.tokens[mention.first + 1 : mention.first + 3]
            if sentence.tokens[mention.first].kind != "quoted" and all(t.kind != "filler" for t in inner[:1]):
                yield mention


def read_formulas(sentence: Sentence) -> Iterator[Mention]:
    for match in _FORMULA.finditer(sentence.text, 0, sentence.ends[-1]):
        if any(sign in match[0][1:] for sign in "^*+-/"):
            yield sentence.mention_at("formula", *match.span(), match[0])


def read_tail(sentence: Sentence) -> Iterator[Mention]:
    """Unquoted free text, which runs from a word such as "saying" to the end of the request."""
    words = sentence.lowers
    for index in range(1, sentence.size - 2):
        following = sentence.tokens[index + 1]
        labelled = words[index] in _TEXT_LABELS and not {"with", "the"}.isdisjoint(words[index - 2 : index])
        opens = (
            words[index] in _OPENS_TEXT  or (labelled and following.lower not in _NOT_TEXT)
        )
        if opens and following.kind in ("word", "filler", "literal"):
            start, end = sentence.starts[index + 1], len(sentence.text.rstrip())
            yield Mention("tail", sentence.text[start:end], index + 1, sentence.size - 1, start, end)
            return


def read_names(sentence: Sentence, taken: set[int], labels: frozenset[str]) -> Iterator[Mention]:
    """Runs of capitalised words. `labels` are the stems of parameter names, which may open or close a run."""
    tokens, first = sentence.tokens, 0
    while first < sentence.size:
        if first in taken or not _starts_name(sentence, first):
            first += 1
            continue
        last = _end_of_name(sentence, first, taken)
        opening = sentence.opens_sentence(first)
        if opening and last > first:
            yield sentence.mention("name", first, last, None, "opening")
            first += 1
            continue
        yield from _readings(sentence, first, last, labels, ("opening",) if opening else ())
        first = last + 1


def _starts_name(sentence: Sentence, index: int) -> bool:
    token, following = sentence.tokens[index : index + 2]
    if token.kind == "filler":
        return token.text.istitle() and _is_capitalised(token) and _is_capitalised(following) and not sentence.opens_sentence(index)
    return _is_capitalised(token)


def _is_capitalised(token: Token) -> bool:
    dotted = token.kind == "literal" and token.text.replace(".", "").isalpha() and token.text.isupper()
    return (
        (dotted or token.kind in ("word", "filler"))
        and not token.text.islower()
        and token.lower[:2] not in ("i", "i'")
    )


def _end_of_name(sentence: Sentence, last: int, taken: set[int]) -> int:
    tokens, words = sentence.tokens, sentence.lowers
    while True:
        step = 1
        while step < 3 and tokens[last + step].text in _IN_NAMES:
            step += 1
        if words[last + 1] == "." and (words[last] in _ABBREVIATIONS or len(words[last]) == 1):
            step = 2
        following = tokens[last + step]
        if last + step in taken or not _is_capitalised(following) or words[last + step] == "id":
            return last
        last += step


def _readings(
    sentence: Sentence, first: int, last: int, labels: frozenset[str], traits: tuple[str, ...]
) -> Iterator[Mention]:
    tokens = sentence.tokens
    yield sentence.mention("name", first, last, None, *traits)
    if last > first:
        if not labels.isdisjoint(tokens[first].stems) and tokens[first + 1].kind == "word":
            yield sentence.mention("name", first + 1, last, None, "trimmed")
        if not labels.isdisjoint(tokens[last].stems) and tokens[last - 1].kind == "word":
            yield sentence.mention("name", first, last - 1, None, "trimmed")
    if (
        tokens[last + 1].text == ","
        and _is_capitalised(tokens[last + 2])
        and tokens[last + 2].kind != "filler"
    ):
        yield sentence.mention("region", first, _end_of_name(sentence, last + 2, set()), None, *traits)
    elif tokens[last + 1].kind == "literal" and tokens[last + 1].text[0].isalnum() and not traits:
        yield sentence.mention("name", first, last + 1, None, "extended")


def read_phrases(sentence: Sentence, taken: set[int], known: frozenset[str]) -> Iterator[Mention]:
    """Runs of ordinary words, whole and cut at the words that the endpoint uses about itself (`known`)."""
    tokens, run = sentence.tokens, list[int]()
    for index in range(sentence.size + 1):
        token = tokens[index]
        if token.kind == "word" and index not in taken and not sentence.opens_sentence(index):
            run.append(index)
        elif run:
            yield from _pieces(sentence, run, known)
            run = []


def _pieces(sentence: Sentence, run: list[int], known: frozenset[str]) -> Iterator[Mention]:
    tokens, first = sentence.tokens, None
    for index in [*run, run[-1] + 1]:
        if index <= run[-1] and not known.issuperset(tokens[index].stems):
            first = index if first is None else first
        elif first is not None:
            whole = (first, index - 1) == (run[0], run[-1])
            if any(token.text.islower() for token in tokens[first:index]):
                yield sentence.mention("phrase", first, index - 1, None, *(() if whole else ("piece",)))
            if whole:
                return
            first = None
    if len(run) <= 4 and any(tokens[index].text.islower() for index in run):
        yield sentence.mention("phrase", run[0], run[-1])
