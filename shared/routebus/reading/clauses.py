"""Cutting a request into clauses, and finding what each one asks for."""

import re
from collections.abc import Iterator
from itertools import pairwise

from routebus.reading.tokens import Sentence
from routebus.text.actions import (
    ALSO_NOUNS,
    FOREIGN_VERBS,
    FURTHER_VERBS,
    KNOWN_VERBS,
    READS,
    VERBS,
    Action,
    plain_verb,
    unspaced_action,
)
from routebus.text.grammar import ARTICLES, PREPOSITIONS
from routebus.text.lexicon import ASPECTS
from routebus.text.words import STOP_WORDS, is_plural, word_set, words
from routebus_contracts.analysis import Asked, Clause, Mood
from routebus_contracts.plans import MAX_CALLS

_NAMES: dict[Action, Asked] = {
    Action.LIST: "list",
    Action.READ: "read",
    Action.CREATE: "create",
    Action.UPDATE: "change",
    Action.DELETE: "delete",
    Action.OTHER: "other",
}
_ACTIONS = {name: action for action, name in _NAMES.items()}

_STOPS = word_set(". ? ! ;")
_TITLES = word_set("mr ms mrs dr st vs no")
_SEQUENCE = word_set("then also finally lastly afterward afterwards additionally")
_QUESTIONS = word_set(
    """what what's whats which who who's whose when where where's is are does did has was were any many much
    why"""
)
# After "and" or a comma, these begin another request; other words go on with the same one.
_OPENERS = frozenset(KNOWN_VERBS) - word_set(
    "new order file count place post patch comment silence block lower"
)
_OPENERS |= word_set(
    """what which who when where how calculate compute convert generate analyze analyse estimate predict
    determine identify translate summarize verify validate perform run track provide play write compare
    evaluate measure monitor save share notify"""
)
_SUBJECTS = word_set("i i'm i've i'd i'll we we're we've we'd")
_POINTERS = word_set("it it's its they they're their he he's she she's this that's there there's")
_COURTESY = word_set("please kindly can could would will thanks thank")
_WISHES = word_set(
    """want wanna need needs like wish looking wondering wonder curious interested trying hoping require seek
    seeking appreciate can could may would must i'd we'd do how should"""
)
_LEAD_INS = _SUBJECTS | word_set(
    """please pls kindly can could would will you you'll am want wanna need like to help me us let let's lets
    hi hello hey ok okay now first firstly then next also and finally lastly just how do should go ahead
    quickly additionally afterwards so but actually really mind possible wondering curious"""
)
_NEVER = word_set("don't dont never not")
_BEFORE_VERB = word_set("please to you and then also kindly")
_OBJECTS = word_set("a an the my our this that these those all some every me us it them")
_AFTER_VERB = _OBJECTS | word_set("up on to new one two three")
_FINITE = word_set("is are was were has have should must will 's isn't aren't")
_CONDITIONS = word_set("if unless once when")
_ASKED_OF = word_set("you please need needs want like")
_INTENDING = word_set("to will i'll we'll")
_ASKING = word_set("who why whether allowed")
_GENERAL = word_set("set update change edit modify remove delete clear add create send post") | {
    verb for verb, action in KNOWN_VERBS.items() if action in READS
}
_DOUBTS = word_set("should must did have am can may could")
DICTATING = word_set("saying says :")
_WIDE_STOPS = word_set("。 ？ ！ ；")
_JOINTS = word_set(", and then but - — –")
_MAY_CUT = _STOPS | _WIDE_STOPS | _JOINTS | DICTATING | {"as"}
_NEW_SUBJECTS = _SUBJECTS | _POINTERS - {"its", "their", "this"}
_LEADING = ARTICLES | PREPOSITIONS
_COUNTING = word_set("many count number")
# "Ping", "shred" and "seed" only end like one.
_PARTICIPLE = re.compile(r"[^aeiouy]*+[aeiouy].*(?:ing|[^e]ed)")


def actions_of(clause: Clause) -> frozenset[Action]:
    return frozenset(_ACTIONS[asked] for asked in clause.asks if asked != "count")


def read_clauses(sentence: Sentence) -> list[Clause]:
    """At least one clause, in the order spoken. Quoted and dictated text is never cut."""
    clauses: list[Clause] = []
    first = 0
    for last, following in _cuts(sentence):
        if len(clauses) < MAX_CALLS - 1 and _weight(sentence, following, sentence.size - 1):
            clauses.append(_clause(sentence, first, last))
            first = following
    clauses.append(_clause(sentence, first, sentence.size - 1))
    for before, clause in pairwise(clauses):
        # In "should I copy it and delete it?", the doubt is about both; so is a "don't".
        if sentence.lowers[before.last + 1] == "and" and clause.verb == clause.first:
            clause.negated |= before.negated
            clause.mood = "wonder" if before.mood == "wonder" else clause.mood
            if before.mood == "background" and _INTENDING.intersection(
                sentence.lowers[before.first : before.last]
            ):
                clause.mood, clause.verb, clause.asks = "background", None, []
        elif (
            before.mood == "wonder"
            and sentence.lowers[clause.last] == "?"
            and sentence.lowers[before.last + 1] not in _STOPS
        ):
            clause.mood = (
                "wonder"
                if clause.mood == "order" and "you" not in sentence.lowers[clause.first : clause.last]
                else clause.mood
            )
    if all(clause.mood in ("statement", "background") for clause in clauses):
        clauses[-1].mood = "fragment"
    return clauses


def dictation(sentence: Sentence, first: int, last: int) -> int | None:
    """Where unquoted text to pass on begins, as after "saying", in an order to write."""
    lowers = sentence.lowers
    for at in () if DICTATING.isdisjoint(lowers) else range(first + 1, last):
        if lowers[at] in _STOPS:
            break
        if lowers[at] in DICTATING and sentence.tokens[at + 1].kind in ("word", "filler"):
            opening = _opening(sentence, first, at)
            listed = lowers[at] == ":" and (
                lowers[at + 2] == "="
                or ":" in lowers[at + 1 : last]
                or {"following", "details", "these"} & set(lowers[first:at])
            )
            addressed = lowers[opening + 1] in ("on", "to")
            action = KNOWN_VERBS.get(lowers[opening], Action.OTHER if addressed else Action.READ)
            writes = action not in READS and at > opening + 1
            return at + 1 if not listed and (writes or lowers[at] != ":") else None
    return None


def _weight(sentence: Sentence, first: int, last: int) -> int:
    """How many tokens say something, up to two."""
    count = 0
    for at in range(first, last + 1):
        token = sentence.tokens[at]
        count += token.kind != "mark" and token.lower.partition("'")[0] not in STOP_WORDS
        if count == 2:
            break
    return count


def _cuts(sentence: Sentence) -> Iterator[tuple[int, int]]:
    """The last token of each clause, and the first of the next."""
    first, lowers = 0, sentence.lowers
    one_line = "\n" not in sentence.text
    for at in range(1, sentence.size):
        if at <= first or (one_line and lowers[at] not in _MAY_CUT):
            continue
        if lowers[at] in DICTATING and dictation(sentence, first, sentence.size - 1) == at + 1:
            return
        width, sure = _joint(sentence, first, at)
        # A lone verb shares the next one's object: "find and delete the file".
        if width is not None and _weight(sentence, first, at - 1) >= (
            1 if sure or lowers[first] in _SUBJECTS else 2
        ):
            yield at - 1, at + width
            first = at + width


def _joint(sentence: Sentence, first: int, at: int) -> tuple[int | None, bool]:
    """How many tokens at `at` join two clauses, if they do, and whether that is beyond doubt."""
    lowers, word = sentence.lowers, sentence.lowers[at]
    if word in _STOPS:
        abbreviated = word == "." and (lowers[at - 1] in _TITLES or lowers[at - 1][-2:-1] in ("", "."))
        spaced = at + 1 < sentence.size and sentence.starts[at + 1] > sentence.ends[at]
        return 1 if spaced and not (abbreviated and lowers[at - 1][-1].isalpha()) else None, True
    if word in _WIDE_STOPS:
        return 1, True
    if "\n" in sentence.text[sentence.ends[at - 1] : sentence.starts[at]]:
        return 0, True
    if word == ":" and at - first < 5 and lowers[at + 1] in _QUESTIONS | _COURTESY | {"how"}:
        return None if lowers[
            _opening(sentence, first, at)
        ] in KNOWN_VERBS else 1, True  # "One question: who"
    if lowers[at : at + 3] == ["as", "well", "as"]:
        return 3, True
    if word not in _JOINTS:
        return None, False
    if lowers[_opening(sentence, first, at)] in _CONDITIONS and not _main_verb(sentence, first, at - 1):
        return None, False
    if (
        word == ","
        and lowers[first] in PREPOSITIONS
        and "," not in lowers[first:at]
        and lowers[at + 1] != "and"
    ):
        return None, False  # "In the shop, add a bike"
    after = at + (word != "then") + (lowers[at : at + 2] == [",", "and"])
    following = lowers[after]
    if following in _SEQUENCE or lowers[after : after + 2] == ["after", "that"]:
        after += 1 + (following == "after")
        return after - at + (lowers[after] == ","), True
    if word == "," and following == "so" and (lowers[after + 1] in _COURTESY or _opens(sentence, after + 1)):
        return after - at + 1, True
    if word not in ("and", "but") and following in _NEW_SUBJECTS:
        return after - at, False
    ordered = (
        word in (",", "and", "but") and sentence.tokens[after].text.islower() and _opens(sentence, after)
    )
    return after - at if ordered else None, False


def _opens(sentence: Sentence, at: int) -> bool:
    word, following = sentence.lowers[at], sentence.tokens[at + 1]
    if word in _COURTESY:
        return following.lower in ("you", "i") or following.lower in _OPENERS
    if word in ("open", "start", "set", "stop", "lock", "view", "clear", "close", "transfer"):
        # "open and closed", "with start 3": nouns and adjectives, unless an object follows.
        return following.lower in _OBJECTS or (following.kind == "word" and word not in ("open", "start"))
    if word in _OPENERS or word in ("need", "want"):
        return following.lower not in ("=", ":")
    if word == "comment":
        return following.kind == "quoted" or following.lower in ("on", "that", "saying", ":", "with")
    return sentence.tokens[at].kind == "word" and following.lower in ("it", "them")


def _opening(sentence: Sentence, first: int, last: int) -> int:
    """The first token that is no courtesy."""
    for at in range(first, last + 1):
        word, following = sentence.lowers[at], sentence.lowers[at + 1]
        manner = (word == "force" and following in KNOWN_VERBS) or (
            word.endswith("ly")
            and word[-3:] != "ply"
            and following.isalpha()
            and not following.endswith("ed")
        )
        if word not in _LEAD_INS and sentence.tokens[at].kind != "mark" and not manner:
            return at
    return first


def _main_verb(sentence: Sentence, first: int, last: int) -> int | None:
    """What follows the condition, in "if it is empty, delete it"."""
    joints = (at for at in range(first, last) if sentence.lowers[at] in (",", "then"))
    return next((_opening(sentence, at + 1, last) for at in joints), None)


def _clause(sentence: Sentence, first: int, last: int) -> Clause:
    mood, verb, actions = _asked(sentence, first, last)
    clause = Clause(first=first, last=last, mood=mood, verb=verb, asks=[_NAMES[action] for action in actions])
    before = sentence.lowers[max(first, (verb or 0) - 4) : verb or first]
    clause.negated = not _NEVER.isdisjoint(before) and "forget" not in before
    if set(actions) <= set(READS) and counting(sentence, first, last):
        clause.asks.append("count")
    return clause


def counting(sentence: Sentence, first: int, last: int) -> list[int]:
    """The tokens that ask for a count: "how many", "the number of", "count", "star count"."""
    lowers = sentence.lowers
    for at in () if _COUNTING.isdisjoint(lowers) else range(first, last + 1):
        if lowers[at : at + 2] == ["how", "many"]:
            return [at, at + 1]
        bounded = lowers[at - 1] in ("maximum", "max", "minimum", "phone", "a", "by", "with")
        bounded = bounded or sentence.tokens[at + 1].kind == "literal" or lowers[at + 2][:1].isdigit()
        if lowers[at] == "count" and not bounded:
            return [at]
        if lowers[at : at + 2] == ["number", "of"] and not bounded and _counts(sentence, first, at):
            return [at, at + 1]
    return []


def _counts(sentence: Sentence, first: int, at: int) -> bool:
    """Not "the number of issue 4", nor "with the number of rooms"."""
    return PREPOSITIONS.isdisjoint(sentence.lowers[_opening(sentence, first, at) : at]) and any(
        token.kind == "word" and is_plural(token.lower) for token in sentence.tokens[at + 2 : at + 6]
    )


def _asked(sentence: Sentence, first: int, last: int) -> tuple[Mood, int | None, list[Action]]:
    lowers, at = sentence.lowers, _opening(sentence, first, last)
    for n in (at, at + 1):  # "Would deleting it help?"
        supposed = lowers[n - 1] in ("does", "will", "would") and lowers[n].endswith("ing")
        if supposed and (deed := KNOWN_VERBS.get(plain_verb(lowers[n]), Action.READ)) not in READS:
            return "wonder", n, [deed]
    if lowers[at] in _CONDITIONS and (lowers[at] != "when" or lowers[at + 1] not in _FINITE):
        at = _main_verb(sentence, at, last) or at
    if lowers[first] in PREPOSITIONS and lowers[first] != "to" and "," in lowers[first:last]:
        at = _main_verb(sentence, first, last) or at
    while lowers[at] in _NEVER or lowers[at : at + 2] == ["forget", "to"]:
        at = max(_opening(sentence, at + 1, last), at + 1)
    lead = lowers[first:at]
    wishes = not _WISHES.isdisjoint(lead) and _NEVER.isdisjoint(lead)
    of_caller = not _SUBJECTS.isdisjoint(lead) and not wishes
    if _is_verb(sentence, at) and not (of_caller and lowers[at - 1] in _SUBJECTS | {"will", "just"}):
        at = _telling_verb(sentence, at)
        actions = [_action(sentence, at)]
        if lowers[at - 1] in ("and", "or") and _word(sentence, at - 2) in KNOWN_VERBS:
            actions.insert(0, _action(sentence, at - 2))
        doubted = _wonders(lead) or (
            at == first and lowers[last + (lowers[last] != "?")] == "?" and "please" not in lowers[first:last]
        )
        return "wonder" if doubted and actions[-1] not in READS else "order", at, actions
    if lowers[at] in _QUESTIONS or lead[-2:] in (["do", "i"], ["do", "we"]):
        wondered = _wondered(sentence, at, last)
        if wondered is not None:
            return "wonder", wondered, [_action(sentence, wondered)]
        return "question", None, [Action.READ]
    if not sentence.text.isascii():
        text = sentence.text[sentence.starts[first] : sentence.ends[last]] if last >= first else ""
        if action := unspaced_action(text):
            return "order", None, [action]
    # "I'm going to delete it" says what the caller will do.
    intends = of_caller and _ASKED_OF.isdisjoint(lowers[at:last])
    if (within := _verb_within(sentence, at, last)) is not None and not (
        intends and _action(sentence, within) not in READS
    ):
        return (
            "wonder" if _wonders(lowers[first:within]) or _ASKING & set(lowers[first:within]) else "order",
            within,
            [_action(sentence, within)],
        )
    if "of" in (lowers[at + 2 : min(at + 5, last)] if lowers[at] == "the" else lowers[at + 1 : at + 2]):
        return "question", None, [Action.READ]
    if "how" in lead:
        return "question", None, []
    mood, verb, actions = _verbless(sentence, at, last, of_caller and not _wonders(lead), wishes)
    return "wonder" if _wonders(lead) and verb is not None else mood, verb, actions


def _verbless(
    sentence: Sentence, at: int, last: int, of_caller: bool, wished: bool
) -> tuple[Mood, int | None, list[Action]]:
    lowers, token, following = sentence.lowers, sentence.tokens[at], sentence.tokens[at + 1]
    if (passive := _passive(sentence, at, last, wished)) is not None:
        return "order", passive, [Action.UPDATE]
    if of_caller:
        return "background", None, []
    if not wished and (lowers[at] in _POINTERS or not _FINITE.isdisjoint(lowers[at + 1 : last + 1])):
        relative = {"that", "which", "where", "whose", "who"}.intersection(lowers[at + 1 : last])
        if lowers[at] in _POINTERS or (lowers[at] in ARTICLES and not relative):
            return "background" if lowers[at] in ("my", "our") else "statement", None, []
    if token.kind == "mark" or (token.kind == "filler" and token.lower in _LEADING):
        return "fragment", None, []
    if token.kind in ("literal", "quoted") or is_plural(token.lower) or _PARTICIPLE.fullmatch(token.lower):
        return "fragment", None, []
    return "order" if following.lower in _OBJECTS else "fragment", at, []


def _passive(sentence: Sentence, first: int, last: int, wished: bool) -> int | None:
    """The participle of "issue 5 should be closed" or "I need issue 5 closed"."""
    lowers = sentence.lowers
    for at in range(first + 1, last + 1):
        word = lowers[at]
        forms = {word[:-1], word[:-2], word[:-3]} if word.endswith("ed") else set()
        if any(KNOWN_VERBS.get(form, Action.READ) not in READS for form in forms):
            named = sentence.tokens[at - 1].kind in ("literal", "quoted")
            if lowers[at - 2 : at] in (["should", "be"], ["must", "be"], ["to", "be"]) or (wished and named):
                return at
    return None


def _word(sentence: Sentence, at: int) -> str:
    """Without accents, as the lists of verbs spell it."""
    token = sentence.tokens[at]
    return token.lower if token.lower.isascii() else " ".join(words(token.lower))


def _action(sentence: Sentence, at: int) -> Action:
    word, following = _word(sentence, at), sentence.lowers[at + 1]
    if word == "take":
        return Action.DELETE
    if word == "pull":
        return Action.READ
    if word == "give" and following not in ("me", "us") and following not in ARTICLES:
        return Action.CREATE
    if sentence.lowers[at : at + 3] == ["get", "rid", "of"]:
        return Action.DELETE
    return KNOWN_VERBS[word]


def _telling_verb(sentence: Sentence, at: int) -> int:
    """The second of "find and delete" and of "squash merge"."""
    if sentence.lowers[at + 1] in ("and", "or") and _word(sentence, at + 2) in KNOWN_VERBS:
        return at + 2
    manner = FURTHER_VERBS.get(sentence.lowers[at]) is VERBS.get(sentence.lowers[at + 1]) is Action.OTHER
    return at + (manner and sentence.lowers[at + 1] not in ALSO_NOUNS)


def _is_verb(sentence: Sentence, at: int) -> bool:
    """A request to "order a pizza" asks for a write; "order history" and "open issues" do not."""
    word, following = _word(sentence, at), sentence.tokens[at + 1]
    if word == "take":
        return not {"away", "off", "out"}.isdisjoint(sentence.lowers[at + 1 : at + 7])
    if word not in KNOWN_VERBS:
        return word == "pull" and following.lower == "up"
    if following.lower in ASPECTS and sentence.lowers[at + 2] in ("of", "for") and word not in _GENERAL:
        return False  # "the restart count of", "close date of"
    if word == "open":
        return following.lower in ("a", "an", "new")
    if word not in ALSO_NOUNS or KNOWN_VERBS[word] not in (Action.CREATE, Action.OTHER) or not following.text:
        return True
    if following.lower in _AFTER_VERB or following.kind in ("literal", "quoted"):
        return True
    if word in ("start", "stop") and following.kind == "word" and following.lower not in ("time", "date"):
        return not is_plural(following.lower) or "-" in following.lower
    # "pin issue 3" and "squash merge it", but not "star count of acme/site".
    named = (
        sentence.tokens[at + 2].kind in ("literal", "quoted") or sentence.lowers[at + 2] == "'s"
    ) and word != "new"
    if word == "new" and not is_plural(following.lower):
        third = sentence.tokens[at + 2]
        named = not {"called", "named", "titled"}.isdisjoint(sentence.lowers[at + 2 : at + 6])
        named |= (
            following.text.islower()
            and third.kind != "filler"
            and bool(third.stems or third.kind == "quoted")
            and not is_plural(third.text if third.text.islower() else "?")
        )
    return following.kind == "word" and (named or VERBS.get(following.lower) is Action.OTHER)


def _wonders(lead: list[str]) -> bool:
    """ "How do I delete it?" and "Should I merge it?", but not "Could you delete it?"."""
    return "how" in lead or any(one in _DOUBTS and two in ("i", "we") for one, two in pairwise(lead))


def _wondered(sentence: Sentence, first: int, last: int) -> int | None:
    """The verb of "what happens if I delete it" and of "is it safe to delete it"."""
    for at in range(first + 1, last + 1):
        if sentence.lowers[at - 1] in ("i", "we", "you", "to") and _is_verb(sentence, at):
            return at if _action(sentence, at) not in READS and sentence.lowers[at - 2] != "how" else None
    return None


def _verb_within(sentence: Sentence, opening: int, last: int) -> int | None:
    # An English verb in a sentence of another script may stand anywhere.
    anywhere = not sentence.text.isascii() and not all(
        _word(sentence, at).isascii() for at in range(opening, last + 1) if sentence.tokens[at].kind == "word"
    )
    for at in range(opening + 1, last + 1):
        word = _word(sentence, at) if sentence.tokens[at].kind != "quoted" else ""
        led = sentence.lowers[at - 1] in _BEFORE_VERB
        if word in VERBS and (anywhere or word in FOREIGN_VERBS or (led and _is_verb(sentence, at))):
            return at
    return None
