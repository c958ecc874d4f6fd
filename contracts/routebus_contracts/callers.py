"""Who is asking, with what the gateway has verified about them."""

from typing import Annotated

import msgspec

GROUP = "group:"
"""In a list or a pattern of callers, this prefix names a group."""

VOUCHED = "=vouched"
"""Stands for the caller in a subject when `HEADER` names it. No user has this name, so a client cannot."""

HEADER = "Routebus-Caller"

MAX_GROUPS = 500
Name = Annotated[str, msgspec.Meta(min_length=1, max_length=255)]


class Caller(msgspec.Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """`groups` are an identity provider's. Policy adds those of `[groups]`."""

    name: Name
    groups: Annotated[tuple[Name, ...], msgspec.Meta(max_length=MAX_GROUPS)] = ()
    admin: bool = False
