"""The one tokeniser and stemmer: identifiers split, stop words dropped, English stemmed, any script kept."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby, pairwise

import Stemmer

STOP_WORDS = frozenset(
    """a about also am an and any are as at be because been being but by can could d did do does doing e eg
    etc for from g had has have having he hello her here hey hi him his how i ie if in into is it its just
    kindly let ll m may me might mine must my myself of on or our ours please re s shall she should so some
    such t than thank thanks that the their theirs them then there these they this those to too us ve very
    via was we were what when where whether which while who whom whose why will with would you your
    yours""".split()  # noqa: SIM905
)
# Identifiers abbreviate what people spell out, and the other way round.
_ABBREVIATIONS = dict(
    pair.split("=")
    for pair in """addr=address admin=administrator app=application arg=argument attr=attribute avg=average
    calc=calculate cfg=configuration config=configuration db=database desc=description dest=destination
    dir=directory doc=document dst=destination env=environment freq=frequency img=image info=information
    lang=language lat=latitude lng=longitude lon=longitude max=maximum min=minimum msg=message nbr=number
    num=number org=organization param=parameter pic=picture pkg=package pr=pull pwd=password qty=quantity
    repo=repository spec=specification src=source stat=statistics temp=temperature ts=timestamp
    txt=text tz=timezone var=variable""".split()  # noqa: SIM905
)
# Spellings and forms of one word that the stemmer keeps apart.
_ABBREVIATIONS |= dict(
    pair.split("=")
    for pair in """analyse=analyze analysis=analyze assignee=assign children=child colour=color
    creation=create expiration=expire expiry=expire feet=foot
    folder=directory identifier=id id=id indexes=index indices=index organisation=organization owned=owner
    people=person reviewer=review statuses=status webhook=hook""".split()  # noqa: SIM905
)
_LONGEST_WORD = 48
_ASCII_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
# Scripts that put no space between words, and Hangul, whose particles are joined to the word.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f]+)"
)
_ACCENTS = re.compile("[\u0300-\u036f]")


def words(text: str) -> list[str]:
    """Lower-case words in order. An unspaced script gives overlapping pairs of characters."""
    return list(_remembered_words(text)) if len(text) <= _LONGEST_WORD else _words(text)


def _words(text: str) -> list[str]:
    if text.isascii():
        return " ".join(_ASCII_WORD.findall(text)).lower().split()
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    return [word for chunk in plain.split() for word in _words_of_any_script(chunk)]


_remembered_words = lru_cache(maxsize=8_192)(_words)


def _words_of_any_script(chunk: str) -> Iterator[str]:
    # `\w` would cut Indic and Thai words at each vowel sign.
    for is_word, characters in groupby(chunk, lambda c: unicodedata.category(c)[0] in "LMN"):
        for position, run in enumerate(_UNSPACED.split("".join(characters)) if is_word else ()):
            if position % 2:
                yield from map("".join, pairwise(run)) if len(run) > 1 else run
            elif run.isascii():
                yield from words(run)
            else:
                marked = "".join(
                    f" {b}" if a.islower() and b.isupper() else b for a, b in pairwise(f" {run}")
                )
                yield from marked.casefold().split()


@lru_cache(maxsize=8_192)  # a working vocabulary: the ids and names in requests never stop coming
def stem(word: str) -> str:
    word = word[:_LONGEST_WORD]
    word = _ABBREVIATIONS.get(word) or _ABBREVIATIONS.get(word.removesuffix("s"), word)
    # A stemmer has state, so threads cannot share one; making one takes a microsecond.
    return str(Stemmer.Stemmer("english", 0).stemWord(word))


def stems(text: str) -> tuple[str, ...]:
    return (_remembered if len(text) <= _LONGEST_WORD else _stems)(text)


def _stems(text: str) -> tuple[str, ...]:
    return tuple(map(stem, _words(text)))


_remembered = lru_cache(maxsize=8_192)(_stems)


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def stem_set(text: str) -> frozenset[str]:
    return frozenset(stems(text))


def is_plural(word: str) -> bool:
    return word[-1] == "s" and len(word) > 2 and word[-2] not in "sui"


def terms(text: str) -> list[str]:
    """The words of `text` that carry meaning, stemmed, in order and with repeats."""
    return [stem(word) for word in words(text) if word not in STOP_WORDS]
