"""Names that stand for a standard code: Tokyo, Japan, yen, Japanese."""

from collections.abc import Iterator, Mapping
from functools import cache

from routebus.arguments import places
from routebus.reading.tokens import Sentence, Value
from routebus.text.grammar import PREPOSITIONS

_CURRENCIES = """USD dollar, us dollar, u.s dollar, american dollar, united states dollar; EUR euro;
    GBP pound, british pound, pound sterling, sterling; JPY yen, japanese yen; CAD canadian dollar;
    AUD australian dollar; NZD new zealand dollar; SGD singapore dollar; HKD hong kong dollar;
    CHF swiss franc; CNY yuan, chinese yuan, renminbi; INR rupee, indian rupee; KRW korean won;
    MXN mexican peso; BRL brazilian real; RUB ruble, russian ruble; SEK swedish krona; NOK norwegian krone;
    DKK danish krone; PLN zloty; TRY turkish lira; ZAR south african rand; THB baht; AED uae dirham"""
_LANGUAGES = """en english; es spanish; fr french; de german; it italian; pt portuguese; nl dutch; ru russian;
    zh chinese, mandarin; ja japanese; ko korean; ar arabic; hi hindi; tr turkish; pl polish; sv swedish;
    da danish; no norwegian; fi finnish; el greek; he hebrew; th thai; vi vietnamese; id indonesian;
    uk ukrainian; cs czech; hu hungarian; ro romanian; bn bengali; fa persian"""


def _table(text: str) -> dict[str, str]:
    rows = (row.strip().split(" ", 1) for row in text.split(";"))
    return {name: code for code, names in rows for name in names.split(", ")}


@cache
def _codes(kind: str) -> Mapping[str, str]:
    if kind == "currency":
        names = _table(_CURRENCIES)
        return (
            names
            | {f"{name}s": code for name, code in names.items()}
            | {c.lower(): c for c in names.values()}
        )
    if kind == "language":
        return _table(_LANGUAGES)
    return places.zones() if kind == "zone" else places.countries()


@cache
def _openers(kind: str) -> frozenset[str]:
    return frozenset(name.partition(" ")[0] for name in _codes(kind))


def read_codes(sentence: Sentence, kind: str) -> Iterator[Value]:
    """The longest names of a zone, country, currency or language; each value is the code."""
    codes, openers, last = _codes(kind), _openers(kind), -1
    for first, token in enumerate(sentence.tokens[: sentence.size]):
        if token.kind == "quoted":
            if len(token.text) < 60 and (code := codes.get(places.plain(token.text[1:-1]))):
                yield sentence.mention(kind, first, first, code, "quoted")
        elif first > last and token.kind != "filler" and places.plain(token.lower) in openers:
            for end in range(min(first + 4, sentence.size), first, -1):
                code = codes.get(places.plain(" ".join(sentence.lowers[first:end])))
                if code:
                    last = end - 1
                    if kind not in ("zone", "country") or _is_that_place(sentence, first, last, code):
                        yield sentence.mention(kind, first, last, code)
                    break


def _is_that_place(sentence: Sentence, first: int, last: int, code: str) -> bool:
    """Not "wake" in "wake me", "Jersey" in "New Jersey" or Paris in "Paris, Texas"."""
    tokens, before = sentence.tokens, sentence.tokens[first - 1]
    if before.kind == "word" and before.text.istitle() and not sentence.opens_sentence(first - 1):
        return False
    region = tokens[last + 2]
    if "/" in code and tokens[last + 1].text == "," and region.kind == "word" and region.text[0].isupper():
        names = (places.plain(" ".join(sentence.lowers[last + 2 : last + 2 + size])) for size in (1, 2, 3))
        own = places.zone_countries().get(code)
        # A state follows an American city, but no table here lists the states.
        if own not in ("US", "CA", "AU") and own not in map(places.countries().get, names):
            return False
    marked = before.lower in PREPOSITIONS or before.lower == "and" or tokens[last + 1].lower == "time"
    return marked or "/" in tokens[first].text or not tokens[first].text.islower()
