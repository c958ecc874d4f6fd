"""What the index is keyed by besides terms. Endpoints and requests must spell these alike."""

from collections.abc import Sequence
from itertools import pairwise

_PREFIX = 5


def pairs(terms: Sequence[str]) -> list[str]:
    return list(map(" ".join, pairwise(terms)))


def verbatim(words: Sequence[str]) -> list[str]:
    """For a phrase that is all stop words, such as "who am I"."""
    return [" ".join(words)] if words else []


def prefix(term: str) -> str | None:
    """Joins what the stemmer keeps apart, such as "photograph" and "photo"."""
    return f"{term[:_PREFIX]}*" if len(term) >= _PREFIX and term.isalpha() else None
