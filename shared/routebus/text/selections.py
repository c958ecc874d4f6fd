"""Look-ups, conditions and selections in words, and a test as it is typed."""

import re
from collections.abc import Iterator, Sequence

from routebus_contracts.jsontext import to_json
from routebus_contracts.selections import Lookup, Operator, Select, Where

_LONGEST_VALUE = 120
_WRITTEN = re.compile(r"([^=!<>~]+)(!=|!~|<=|>=|==?|<|>|~)(.*)", re.DOTALL)
_OPERATORS: dict[str, Operator] = {"=": "is", "==": "is", "!=": "is_not", "~": "contains", "!~": "lacks"}
_OPERATORS |= {"<": "below", "<=": "at_most", ">": "above", ">=": "at_least"}
_TESTS = {"empty": "is empty", "not_empty": "is not empty", "is_not": "is not"}
_TESTS |= {op: f"is {op.replace('_', ' ')}" for op in ("below", "at_most", "above", "at_least")}
_USES = {
    "set": "{} is {}",
    "member": "{} gains {}",
    "keep": "{} is added to {}",
    "drop": "{} is taken out of {}",
    "append": "{} goes after {}",
    "prepend": "{} goes before {}",
    "rest": "{}every other field stays as in {}",
}


def _value(value: object) -> str:
    text = to_json(value).decode()
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def describe_tests(tests: Sequence[Where]) -> str:
    def described(test: Where) -> str:
        subject = f"{' or '.join([test.field or 'it', *test.or_fields])} {_TESTS.get(test.op, test.op)}"
        if test.op in ("empty", "not_empty"):
            return subject
        return f"{subject} {describe_source(test.lookup) if test.lookup else _value(test.value)}"

    return " and ".join(map(described, tests))


def _read(lookup: Lookup) -> str:
    if lookup.from_call is not None:
        return f"the result of call {lookup.from_call + 1}"
    given = ", ".join(f"{name}={_value(value)}" for name, value in lookup.arguments.items())
    return f"{lookup.route}({given})" if given else lookup.route


def _order(order: Sequence[str]) -> str:
    return ", ".join(f"{field[1:]} descending" if field.startswith("-") else field for field in order)


def describe_source(lookup: Lookup) -> str:
    where = f" where {describe_tests(lookup.where)}" if lookup.where else ""
    first = f", first by {_order(lookup.order)}" if lookup.order else ""
    return f"the {lookup.field or 'record'} from {_read(lookup)}{where}{first}"


def describe_steps(
    lookups: Sequence[Lookup], condition: Lookup | None, select: Select | None, every_page: bool
) -> Iterator[tuple[str, str]]:
    """Labelled lines for all that a call does besides sending its arguments."""
    for lookup in lookups:
        yield "look-up", _USES[lookup.use].format(".".join(lookup.argument), describe_source(lookup))
    if condition:
        first = f", first by {_order(condition.order)}" if condition.order else ""
        yield (
            "only if",
            f"{describe_tests(condition.where) or 'there is a record'} in {_read(condition)}{first}",
        )
    if select and select.where:
        yield "where", describe_tests(select.where)
    if select and select.order:
        yield "order", _order(select.order)
    if select and select.limit:
        yield "limit", str(select.limit)
    if select and select.count:
        yield "answer", "the count, over all pages"
    elif every_page:
        yield "pages", "all"


def read_test(text: str) -> Where:
    """`state=open`, `title~broken link` or `comments>=3`. `assignee=` is empty, and `assignee!=` is not."""
    if not (found := _WRITTEN.fullmatch(text)) or not (field := found[1].strip()):
        raise ValueError(f"write a test as FIELD=VALUE, or with != < <= > >= ~ !~; {text[:100]!r} is none")
    op, value = _OPERATORS[found[2]], found[3].strip()
    if op in ("is", "is_not") and value in ("", "null"):
        return Where(field=field, op="empty" if op == "is" else "not_empty")
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        value = value[1:-1]
    return Where(field=field, op=op, value=value)
