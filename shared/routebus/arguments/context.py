"""The words around a mention, which say what it is for."""

from functools import lru_cache

from routebus.reading.tokens import Lexeme, Sentence, Value
from routebus.text.grammar import ARTICLES, NAMING, PREPOSITIONS
from routebus.text.words import stem_set, stems, word_set

_LINKS = (
    ARTICLES
    | NAMING
    | word_set("of is are was be as = : ( # equal equals set approximately about around exactly 's being")
)
_SIDES = dict.fromkeys(
    word_set("from since after between above over least more greater exceeding starting"), "start"
)
_SIDES |= dict.fromkeys(
    word_set("to into until till before through under below most less fewer ending"), "end"
)
_REFUSALS = word_set("not except excluding without don't never besides keep keeping")
_TURNING = _REFUSALS.union(_SIDES)
_BREAKS = word_set(", ; . ? ! and but")
_NAMES = stem_set("title name label")
SETTING = word_set("set change update make rename assign reassign")
NOTHING: frozenset[str] = frozenset()


class Context:
    """Stems near a mention.

    `label` is the word that introduces it ("radius of 5"), `labels` the run that ends with that word,
    `before` the rest of its clause, and `after` the run that follows ("5 adults").
    """

    __slots__ = (
        "after",
        "all",
        "assigned",
        "before",
        "changed",
        "governed",
        "inside",
        "label",
        "labels",
        "lead",
        "named",
        "naming",
        "refused",
        "side",
    )

    def __init__(self, sentence: Sentence, mention: Value) -> None:
        tokens, words = sentence.tokens, sentence.lowers
        index = mention.first - 1
        while mention.first - index < 5 and (words[index] in _LINKS or _assigns(words, index)):
            index -= 1
        links = words[index + 1 : mention.first]
        self.assigned = "=" in links or ":" in links
        self.governed = words[mention.first - 1 - (words[mention.first - 1] in ARTICLES)] in PREPOSITIONS
        self.named = not NAMING.isdisjoint(links)
        self.label = self.labels = NOTHING
        if words[index] == "a" or (links[:1] == ["a"] and len(links) == 2 and self.assigned):
            self.label = self.labels = frozenset("a")
        elif tokens[index].stems:
            self.label = frozenset(tokens[index].stems)
            run = index
            while index - run < 3 and tokens[run - 1].stems:
                run -= 1
            self.labels = _stems_of(tokens[run : index + 1]) if run < index else self.label
        self.naming = NOTHING
        if self.named:
            self.naming = _NAMES.intersection(stems(" ".join(links)))
            self.labels |= self.naming
        self.changed = _changed(sentence, mention) if words[mention.first - 1] == "to" else NOTHING
        self._look_back(sentence, mention)
        self.after = _after(sentence, mention)
        self.inside = _stems_of(tokens[mention.first : mention.last + 1])
        self.all = self.before.union(self.labels, self.after, self.changed)

    def _look_back(self, sentence: Sentence, mention: Value) -> None:
        tokens, words = sentence.tokens, sentence.lowers
        before: list[str] = []
        self.lead, self.side, self.refused = "", None, False
        for index in range(mention.first - 1, max(mention.first - 8, -1), -1):
            token, word = tokens[index], words[index]
            if word in _BREAKS or token.kind == "quoted" or (token.kind == "literal" and not token.stems):
                if word == "and" and not self.lead and "between" in words[max(index - 8, 0) : index]:
                    self.side = "end"
                break
            if token.stems:
                before += token.stems
                if word not in _TURNING:
                    continue
            if word in _REFUSALS or (
                word in ("of", "than") and words[index - 1] in ("instead", "rather", "other")
            ):
                self.refused = self.refused or (
                    len(before) <= 2 and not (self.side and mention.kind == "number")
                )
            if (
                not self.lead
                and len(before) <= 2
                and (word in PREPOSITIONS or word in _SIDES)
                and word != "than"
            ):
                self.lead, self.side = word, _SIDES.get(word)
                if self.side and words[index - 1] in ("no", "not"):
                    self.side = "end" if self.side == "start" else "start"
        self.before = frozenset(before)
        following = words[mention.last + 1 : mention.last + 4]
        counted = words[mention.first - 1][:1].isdigit() and mention.kind in ("currency", "example", "option")
        timed = mention.kind == "zone" and _follows_time(words, mention.first)
        if counted or timed or (not self.side and following[0] in ("to", "into", "until")):
            self.side = "start"
        elif "or" in following[:2] and (bound := following[following.index("or") + 1]) in _SIDES:
            self.side = _SIDES[bound]


def context_of(sentence: Sentence, mention: Value) -> Context:
    """Most mentions are the same for every route that is tried."""
    known = _contexts(sentence)
    key = mention.first, mention.last, mention.kind, mention.value.noun if mention.kind == "number" else ""
    if (context := known.get(key)) is None:
        context = known[key] = Context(sentence, mention)
    return context


@lru_cache(maxsize=16)
def _contexts(_: Sentence) -> dict[tuple[int, int, str, str], Context]:
    return {}


def _stems_of(tokens: list[Lexeme]) -> frozenset[str]:
    return frozenset(tokens[0].stems if len(tokens) == 1 else [word for t in tokens for word in t.stems])


def _assigns(words: list[str], index: int) -> bool:
    """Whether the word links a label to its value, as in "created by X" or "it should be X"."""
    if words[index] in ("should", "must"):
        return words[index + 1] == "be"
    if words[index] == "by":
        return words[index - 1].endswith("ed")
    return words[index] == "to" and words[index - 1] in ("equal", "equals", "set", "assigned")


def _changed(sentence: Sentence, mention: Value) -> frozenset[str]:
    """What X is in "set the title of issue 3 to X" or "rename it to X", but not in "fly to X"."""
    tokens, words, index = sentence.tokens, sentence.lowers, mention.first - 1
    while index >= 0 and words[index] not in SETTING:
        if words[index] in _BREAKS or mention.first - index > 14:
            break
        index -= 1
    continued = words[index] == "and" and not SETTING.isdisjoint(words[:index])
    if words[index] not in SETTING and not continued:
        return NOTHING
    if words[index] in ("rename", "assign", "reassign"):
        return stem_set("name title" if words[index] == "rename" else "assign")
    found: list[str] = []
    between = tokens[index + 1 : mention.first - 1]
    for at, token in enumerate(between):
        following = between[at + 1] if at + 1 < len(between) else None
        owns = token.lower == "'s" or (token.kind in ("literal", "quoted") and not token.stems)
        if owns and following and (following.stems or following.lower == "'s"):
            found = []  # in "set bike 1 price to X", the words so far only say whose it is
        elif found and not token.stems:
            break
        else:
            found += token.stems
    return frozenset(found)


def _follows_time(words: list[str], first: int) -> bool:
    """The zone in "5pm in Chicago" is the one that the time is given in."""
    word = words[first - 1 - (words[first - 1] == "in")]
    return word in ("am", "pm", "noon", "midnight") or (
        word[:1].isdigit() and (":" in word or word[-1] == "m")
    )


def _after(sentence: Sentence, mention: Value) -> frozenset[str]:
    tokens, words = sentence.tokens, sentence.lowers
    found = list(stems(mention.value.noun)) if mention.kind == "number" and mention.value.noun else []
    index = mention.last + 1
    if words[index] == "as":
        index += 2 if words[index + 1] in ARTICLES else 1
    stop = index + 3
    while index < stop and (tokens[index].kind == "word" or (found and words[index] in ("of", "per"))):
        found += tokens[index].stems
        index += 1
    return frozenset(found)
