"""What the executor does around a call: reads that supply its arguments, and choosing among its records.

A field is a dotted path into a record. A list on the way is walked, so `assignees.login` is every login.
"""

from typing import Annotated, Any, Literal

import msgspec

from routebus_contracts.base import Message

MAX_TESTS = 32
MAX_LOOKUPS = 32

Operator = Literal[
    "is", "is_not", "contains", "lacks", "empty", "not_empty", "below", "at_most", "above", "at_least"
]


class Where(Message, kw_only=True, omit_defaults=True):
    """A test on a record. It passes if it holds for `field` or for any of `or_fields`.

    `is` ignores case, and holds for a list when one member matches. `contains` wants every word of the value.
    `is_not` and `lacks` are their exact opposites. `empty` is null, absent, false, zero, "" or no members.
    `lookup` supplies the value in place of `value`, as for "me". An `expected` value is a guess at what a
    word means: unless some record has it, the answer is `not_found`, not an empty or unfiltered list.
    """

    field: str
    op: Operator = "is"
    value: Any = None
    or_fields: list[str] = []
    lookup: "Lookup | None" = None
    expected: bool = False


class Lookup(Message, kw_only=True, omit_defaults=True):
    """A read of `route`, whose one record that passes `where` gives `field`.

    `argument` is the path of the call's argument that gets the value, outermost name first. `use` says how:

    - `set`: it is the value.
    - `member`: it joins the argument's list.
    - `keep`: it is a list, and the argument's members are added to it.
    - `drop`: it is a list, and the argument's members are taken out of it.
    - `append`, `prepend`: it is a text, and the argument's text goes after or before it.
    - `rest`: it is the record that the call replaces, and gives every body field that the call does not.

    `inherits` gives arguments of the read from those of the call, as earlier look-ups left them. With
    `from_call`, nothing is read: the record is the result of that earlier call of the same plan, counted
    from 0. With `order`, the first passing record in that order is the one, and a tie is ambiguous. For
    `keep` and `drop`, a read that answers with a list and has no `where` gives `field` of all its records.

    As a condition, it holds if any record passes `where`; with `order`, if the first in that order does.
    """

    route: str = ""
    arguments: dict[str, Any] = {}
    inherits: dict[str, str] = {}
    from_call: int | None = None
    where: Annotated[list[Where], msgspec.Meta(max_length=MAX_TESTS)] = []
    order: Annotated[list[str], msgspec.Meta(max_length=MAX_TESTS)] = []
    field: str = ""
    argument: list[str] = []
    use: Literal["set", "member", "keep", "drop", "append", "prepend", "rest"] = "set"


class Select(Message, kw_only=True, omit_defaults=True):
    """Applied to a tool's whole list, in this order. A `-` before a field of `order` reverses it."""

    where: Annotated[list[Where], msgspec.Meta(max_length=MAX_TESTS)] = []
    order: Annotated[list[str], msgspec.Meta(max_length=MAX_TESTS)] = []
    limit: Annotated[int, msgspec.Meta(ge=1)] | None = None
    count: bool = False
