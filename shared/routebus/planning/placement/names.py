"""What a request calls a thing: a number, an id, a quotation, plain words, or "me"."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from routebus.planning.placement.sheet import Sheet
from routebus.text.grammar import ARTICLES, NAMING
from routebus.text.lexicon import COMMON, MANNER, PEOPLE
from routebus.text.words import is_plural, word_set

_IDS = word_set("id ids gid sid uuid number no # key index identifier")
_NAMES = NAMING - {"saying", "says", "reading", "labeled", "labelled"} | word_set("name title")
_LINKS = word_set("with whose the an a is of : = . by")
_ADDRESSES = word_set("email address")
_NO_ONE = word_set("everyone everybody nobody anyone anybody somebody nothing none null blank empty later")
_NOT_NAMES = word_set("date time relative anchor spelled")
_OPAQUE = re.compile(
    r"(?=.*\d)(?:[A-Z0-9]{5,}|[0-9a-fA-F-]{12,}|[\w-]*?(?=[^\W_]*\d)(?=[^\W_]*[A-Za-z])[^\W_]{6,})"
)
MAX_LISTED = 32
_NO_NAME = MANNER | _NO_ONE
_LABELS = _IDS | _NAMES
_BEFORE_NAME = _LABELS | _LINKS


@dataclass(frozen=True, slots=True)
class Name:
    """Tokens `first` to `last`. `by` is what the request says that it is, if anything."""

    first: int
    last: int
    text: str
    kind: Literal["number", "quoted", "literal", "word", "me"]
    by: Literal["id", "name", ""] = ""

    @property
    def is_id(self) -> bool:
        """Whether it is what a tool knows the thing by, as far as can be told without asking."""
        opaque = self.text.isdigit() or (len(self.text) < 200 and bool(_OPAQUE.fullmatch(self.text)))
        return self.by == "id" or (opaque and self.by != "name")


def name_at(sheet: Sheet, at: int, *, sure: bool = False) -> Name | None:
    """Unless the grammar is `sure` of a name here, a word that the tool uses itself is none."""
    if at not in sheet.free or sheet.is_verb(at):
        return None
    worded, token = sheet.worded, sheet.worded.sentence.tokens[at]
    if token.lower in ("me", "myself"):
        return Name(at, at, "", "me")
    if token.kind == "quoted":
        return Name(at, at, token.text[1:-1].replace('\\"', '"'), "quoted")
    if (value := worded.value_at.get(at)) is not None:
        if value.first != at or value.kind in _NOT_NAMES:
            return None
        if value.kind == "title":
            return Name(at, value.last, worded.text(value), "quoted")
        digits = token.text.removeprefix("#")
        if digits.isascii() and digits.isdigit() and len(digits) < 30:
            return Name(at, at, digits, "number", "id" if digits != token.text else "")
        return Name(at, at, token.text.removeprefix("@"), "literal")
    if not is_plain(sheet, at, sure=sure):
        return None
    last = at
    while last + 1 in sheet.free and worded.mention_at.get(last + 1) is worded.mention_at.get(at):
        numbered = token.capitalised and sheet.word(last + 1).isdigit()
        if not (numbered or (is_plain(sheet, last + 1) and last + 1 not in worded.value_at)):
            break
        last += 1
    return Name(at, last, worded.query[slice(*worded.span(at, last))], "word")


def is_plain(sheet: Sheet, at: int, *, sure: bool = False) -> bool:
    """Whether the token is a word that could be a name."""
    token, resource = sheet.worded.sentence.tokens[at], sheet.resource
    mention = sheet.worded.mention_at.get(at)
    if token.kind != "word" or not mention or at < mention.first or token.lower in _NO_NAME:
        return False
    if sheet.word(at - 1) in ("its", "their"):
        return False
    if not (sure or token.capitalised) and sheet.worded.is_foreign(sheet.worded.clause_at[at]):
        return False
    if sure or len(token.stems) != 1 or (token.capitalised and at != sheet.worded.clause_at[at].first):
        return True
    said = token.stems[0]
    if said in resource.labels or said in resource.naming or (token.lower.endswith("ly") and len(said) > 5):
        return False
    if any(said in noun for key in resource.keys for noun in key.nouns) or token.lower in ("own", "new"):
        return False
    return not (said in sheet.reads.family.nouns and is_plural(token.lower)) and (
        said not in COMMON or sheet.word(at - 1) not in ARTICLES or sheet.kind(at + 1) == "word"
    )


def name_after(sheet: Sheet, noun: int) -> Name | None:
    """As in "issue 7", "the pool named etl" and "the channel with ID C1"."""
    at = noun + 1
    # "request" in "pull request 7"
    while sheet.kind(at) == "word" and at in sheet.free and sheet.word(at) not in _LABELS:
        goes_on = name_at(sheet, at + 1) or sheet.word(at + 1) in _LABELS or sheet.word(at + 1) == "with"
        if not (goes_on and is_same_noun(sheet, at)):
            break
        at += 1
    by: Literal["id", "name", ""] = ""
    start = at
    while at - start < 5 and at in sheet.free and (word := sheet.word(at)) in _BEFORE_NAME:
        if word in ("name", "title") and at == start and sheet.word(at + 1) == "of":
            return None
        if word == "no" and not (sheet.word(at + 1) == "." or sheet.word(at + 1).isdigit()):
            return None
        by = "id" if word in _IDS else "name" if word in _NAMES else by
        at += 1
    if at > start and not by and sheet.word(start) not in (":", "="):
        return None
    name = name_at(sheet, at, sure=bool(by)) if by or not is_same_noun(sheet, at) else None
    return replace(name, by=by or name.by) if name else None


def person_after(sheet: Sheet, at: int) -> Name | None:
    """As in "user ada", "the user with ID 7" and "the user with email ada@example.com"."""
    noun = at + (sheet.word(at) == "the")
    if noun not in sheet.free or PEOPLE.isdisjoint(sheet.stems(noun)):
        return None
    following = noun + 1
    while sheet.word(following) in _ADDRESSES | {"with", "the"}:
        following += 1
    addressed = name_at(sheet, following) if "@" in sheet.word(following) else None
    return addressed or name_after(sheet, noun)


def is_same_noun(sheet: Sheet, at: int) -> bool:
    """Whether the word goes on with the noun before it, as the route's own name or summary does."""
    return (
        bool(sheet.stems(at))
        and not sheet.word(at).endswith("ed")
        and (*sheet.stems(at - 1)[-1:], sheet.stems(at)[0]) in sheet.resource.pairs
    )


def and_others(sheet: Sheet, name: Name, *, plural: bool, joiner: str = "and") -> list[Name]:
    """The names that are listed with it: "18, 19 and 20"."""
    found, closed = [name], 1
    while len(found) < MAX_LISTED:
        at = found[-1].last + 1
        after = at + (sheet.word(at) == ",")
        joined = sheet.word(after) in (joiner, "&")
        other = name_at(sheet, after + joined) if after + joined > at else None
        if not other or sheet.worded.clause_at[other.first] is not sheet.worded.clause_at[name.first]:
            break
        alike = other.kind == name.kind or {other.kind, name.kind} <= {"word", "literal", "me"}
        # In "issue 4 and label 5" the word is another noun.
        labels = other.kind == "word" and (not plural or name_at(sheet, other.last + 1))
        if not alike or labels:
            break
        found.append(replace(other, by=name.by))
        closed = len(found) if joined or name.kind != "word" else closed
    return found[:closed]
