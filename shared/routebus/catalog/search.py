"""Finding routes by words, for a person who is browsing. Choosing one for a request is ranking's job."""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from routebus.catalog.cards import MAX_DESCRIPTION
from routebus.catalog.routes import Route
from routebus.text.words import STOP_WORDS, stem, words

_texts: WeakKeyDictionary[Route, tuple[str, str]] = WeakKeyDictionary()


def _searchable(text: str) -> str:
    return "".join(f" {word} {stem(word)}" for word in words(text))


def matching(routes: Iterable[Route], text: str) -> list[Route]:
    """The routes whose name or description has every word, or the start of it.

    Matches in the name lead, and of those the names that say least besides.
    """
    typed = words(text)
    wanted = [(f" {word}", f" {stem(word)}") for word in typed if word not in STOP_WORDS or len(typed) == 1]
    literal = text.strip().lower()
    found: list[tuple[int, int, int, int, int, Route]] = []
    for route in routes:
        if (texts := _texts.get(route)) is None:
            texts = _texts[route] = (
                _searchable(route.id),
                _searchable(route.endpoint.description[:MAX_DESCRIPTION]),
            )
        in_name, in_description = ([word in t or stemmed in t for word, stemmed in wanted] for t in texts)
        if literal in route.id.lower() or (wanted and all(map(max, in_name, in_description))):
            lengths = len({stem(word) for word in words(route.id)}), sum(map(len, texts))
            found.append((-sum(in_name), -sum(in_description), *lengths, len(found), route))
    return [entry[-1] for entry in sorted(found)]
