"""Testing and ordering records. `routebus_contracts.selections` says what each test means."""

import operator
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from routebus.catalog.records import OWN_IDS, Path, locate, members, reach
from routebus.catalog.routes import Route
from routebus.text.words import stem, words
from routebus_contracts.selections import Where

NAMING = ("name", "title", "login", "username", "full_name", "display_name", "key", "slug", "email", *OWN_IDS)
_NUMBER = re.compile(r"[-+]?[0-9]{1,40}(\.[0-9]{1,40})?")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_MILLISECONDS_FROM = 10**11
_COMPARING = {"below": operator.lt, "at_most": operator.le, "above": operator.gt, "at_least": operator.ge}
_OPPOSITES = {"is_not": "is", "lacks": "contains", "empty": "not_empty"}


class UnknownFieldError(Exception):
    """A test on a misspelt field would pass every record or none, and look like an answer."""

    def __init__(self, route: Route, field: str) -> None:
        super().__init__(f"the records of {route.id} have no field {field[:200]!r}")


class UnknownValueError(UnknownFieldError):
    """A word was taken for a label or a kind, and no record bears that out."""

    def __init__(self, route: Route, fields: Sequence[str]) -> None:
        Exception.__init__(self, f"no record of {route.id} has that word as its {' or '.join(fields)[:200]}")


class Records:
    """Records of `route`, found at `base` in its response. Unless `listed`, it is the one record."""

    def __init__(self, route: Route, base: Path, items: list[Any], *, listed: bool = True) -> None:
        self.route, self.base, self.items, self.listed = route, base, items, listed

    def paths(self, *fields: str) -> list[str]:
        """Where these fields are, of which one at least must be known."""
        found = (locate(self.route, field, self.base, self.items) for field in fields)
        paths = [path for path in found if path is not None]
        if not paths and self.items:
            raise UnknownFieldError(self.route, fields[0])
        return paths or list(fields)

    def passing(self, tests: Sequence[Where]) -> list[Any]:
        kept = self.items
        for test in tests:
            paths, holds = self.paths(test.field, *test.or_fields), _test(test)
            wanted = test.op not in _OPPOSITES
            if (
                test.expected
                and self.items
                and not any(holds(members(r, p)) for r in self.items for p in paths)
            ):
                raise UnknownValueError(self.route, paths)
            kept = [r for r in kept if any(holds(members(r, path)) for path in paths) == wanted]
        return kept

    def ordered(self, records: list[Any], order: Sequence[str]) -> list[Any]:
        """Records without the field come last, in either direction."""
        for field in reversed(order):
            path = self.paths(field.removeprefix("-"))[0]
            keyed = [(_rank(record, path), record) for record in records]
            ranked = [pair for pair in keyed if pair[0]]
            ranked.sort(key=operator.itemgetter(0), reverse=field.startswith("-"))
            records = [record for _, record in ranked] + [record for key, record in keyed if not key]
        return records

    def leading(self, records: list[Any], order: Sequence[str]) -> list[Any]:
        """The first record in that order, and all that tie with it."""
        records, paths = self.ordered(records, order), [self.paths(f.removeprefix("-"))[0] for f in order]
        return [r for r in records if all(_rank(r, path) == _rank(records[0], path) for path in paths)]


def _test(test: Where) -> Callable[[list[Any]], bool]:
    op, wanted = _OPPOSITES.get(test.op, test.op), test.value
    if op == "not_empty":
        return any
    if op == "is":
        if wanted is None:
            return operator.not_
        choices = wanted if isinstance(wanted, list) else [wanted]
        absent = any(choice is False or choice == "false" for choice in choices)  # tools leave a false out
        return lambda found: any(same(one, c) for one in found for c in choices) if found else absent
    if op == "contains":
        return _containing(_text(wanted))
    return lambda found: any(_compares(one, wanted, _COMPARING[op]) for one in found)


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        return " ".join(map(_text, value.values() if isinstance(value, dict) else value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _containing(wanted: str) -> Callable[[list[Any]], bool]:
    # `GitHub` is one word as people type it, and two as an identifier.
    spellings = [{stem(word) for word in words(text)} for text in (wanted, wanted.lower())]

    def holds(found: list[Any]) -> bool:
        text = _text(found)
        if not spellings[0]:
            return wanted in text
        present = {stem(word) for word in {*words(text), *words(text.lower())}}
        return any(spelling <= present for spelling in spellings)

    return holds


def same(found: Any, wanted: Any) -> bool:
    """An object is known by its name or id; a map of labels by a value, or by `key=value`."""
    if isinstance(found, dict) and not isinstance(wanted, dict):
        names = [found[key] for key in NAMING if key in found]
        pairs = [f"{key}={_text(value)}" for key, value in found.items()]
        return any(same(one, wanted) for one in [*(names or found.values()), *pairs])
    if isinstance(found, dict | list) or isinstance(wanted, dict | list):
        return bool(found == wanted)
    if _text(found).casefold() == _text(wanted).casefold():
        return True
    if isinstance(found, str) and isinstance(wanted, str):  # version 1.10 is not 1.1
        return _moment(wanted) is not None and _compares(found, wanted, operator.eq)
    return _number(found) is not None and _number(found) == _number(wanted)


def _number(value: Any) -> Decimal | None:
    if isinstance(value, str):
        return Decimal(value) if _NUMBER.fullmatch(value) else None
    return (
        Decimal(str(value)) if isinstance(value, int | float | Decimal) and type(value) is not bool else None
    )


def _moment(value: Any) -> datetime | None:
    if not (isinstance(value, str) and _DAY.match(value)):
        return None
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _compares(found: Any, wanted: Any, holds: Callable[[Any, Any], bool]) -> bool:
    number = _number(found)
    if (limit := _moment(wanted)) is not None:
        moment = _moment(found)
        if number is not None and 0 <= number < _MILLISECONDS_FROM * 1_000:
            moment = datetime.fromtimestamp(
                float(number / 1_000 if number >= _MILLISECONDS_FROM else number), UTC
            )
        if moment is None:
            return False
        return holds(moment.date(), limit.date()) if _DAY.fullmatch(wanted) else holds(moment, limit)
    if (bound := _number(wanted)) is not None:
        return number is not None and holds(number, bound)
    return isinstance(found, str) and isinstance(wanted, str) and holds(_natural(found), _natural(wanted))


def _natural(text: str) -> list[Any]:
    """`v1.10` comes after `v1.9`."""
    pieces = re.split(r"([0-9]{1,30})", text.casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]


def _rank(record: Any, path: str) -> tuple[Any, ...]:
    """A key that compares with any other; empty for no value. A list ranks by its length."""
    value = next((value for value in reach(record, path) if value not in (None, "")), None)
    if isinstance(value, dict):
        value = next((value[key] for key in NAMING if key in value), len(value))
    if value is None:
        return ()
    if (number := _number(len(value) if isinstance(value, list) else value)) is not None:
        return 0, number
    return (1, moment) if (moment := _moment(value)) else (2, _natural(_text(value)))
