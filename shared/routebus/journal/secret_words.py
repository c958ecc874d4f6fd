"""Names that plainly mean a secret, whatever a schema says."""

import re
from functools import lru_cache
from typing import Any

LABELS = frozenset(
    {
        "password",
        "passwd",
        "passphrase",
        "api_key",
        "access_key",
        "private_key",
        "secret_key",
        "client_secret",
    }
)
"""In a request's words, what follows one of these is a secret."""

LOOSE_LABELS = frozenset({"token", "secret"})
"""These are also things that have ids and names, as in "delete token 5"."""

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET = re.compile(
    r"(?:pass ?(?:word|wd|phrase|code)s?|secret|token|credentials?|authorization"
    r"|\b(?:pwd|otp|totp|cvv|cvc|jwt)"
    r"|(?:api|access|private|secret|signing|encryption|master|auth|license|subscription) ?key)"
    r"(?: (?:confirm|confirmation|again|repeat|value|string|pem|hash))?$"
)
_POSITION = re.compile(
    r"(?:page|paging|pagination|next|prev|previous|continuation|continue|cursor|start|starting|resume"
    r"|resumption|sync|delta|skip|offset|scroll|idempotency|client|request|stop|eos|bos|pad) ?token$"
)


@lru_cache(maxsize=8_192)
def _means_secret(name: str) -> bool:
    words = " ".join(_WORD.findall(name)).lower()
    return bool(_SECRET.search(words)) and not _POSITION.search(words)


def is_secret(name: str, value: Any) -> bool:
    """A switch such as `must_change_password` is none, and nor is a list's page token."""
    return value not in (None, "") and not isinstance(value, bool) and _means_secret(name[-64:])


def names_a_secret(value: Any) -> bool:
    """Whether a member at any depth is one."""
    if isinstance(value, dict):
        return any(is_secret(name, member) or names_a_secret(member) for name, member in value.items())
    return isinstance(value, list | tuple) and any(map(names_a_secret, value))
