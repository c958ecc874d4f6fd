"""The English words that hold a request together."""

from routebus.text.words import stem, stem_set, word_set, words

ARTICLES = word_set("a an the my our your his her its their this that these those some")
PREPOSITIONS = word_set(
    """in at on for from to into onto by with of as about near around between under over above below after
    before since until till through during within without via per than against across inside regarding
    using"""
)
NAMING = word_set("named called titled entitled labeled labelled saying says reading")
NEGATIONS = word_set(
    """no not non without never don't dont doesn't isn't aren't shouldn't won't can't cannot except exclude
    excluding neither nor avoid avoiding skip skipping omit disable hide"""
)
_GRAMMAR = word_set(
    """i me we us you he she it they them him i'm i'd i've i'll we're we've we'd you're it's that's what's
    let's 's is are was were be been being am do does did done has have had having can could will would
    shall should may might must and or but if so then also too either both what which who whom whose when
    where why how there here all any each every other another such same very really just only more most
    less least much many few up down out off again well ones one something anything everything someone else
    while because whether now today tomorrow yesterday currently please hi hello hey thanks thank kindly ok
    okay yes like approximately exactly roughly equal equals following given specific specified certain
    particular including based related located instead rather"""
)
# Verbs and nouns of asking, which no request means as a value.
_ASKING = word_set(
    """get find show tell give provide retrieve fetch list search look looking need needs want wants help know
    see check calculate compute determine let make create add set use take go try trying interested
    information info details detail current latest available"""
)
FILLERS = ARTICLES | PREPOSITIONS | NAMING | NEGATIONS | _GRAMMAR | _ASKING

# Names that are written as one word and said as two.
_COMPOUNDS = {
    "username": "user name",
    "filename": "file name",
    "filepath": "file path",
    "hostname": "host name",
}


_COMPOUND_STEMS = {stem(whole): stem_set(parts) for whole, parts in _COMPOUNDS.items()}


def with_parts(named: frozenset[str]) -> frozenset[str]:
    return named.union(*(_COMPOUND_STEMS[word] for word in named if word in _COMPOUND_STEMS))


def content(text: str) -> frozenset[str]:
    """The stems of the words that say something."""
    return frozenset(stem(word) for word in words(text) if word not in FILLERS)
