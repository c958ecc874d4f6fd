"""General English: words that say little about what is wanted, and words that stand for each other."""

from routebus.text.words import stem, stem_set, terms, word_set, words

# A catalog is too small a sample to show that these are common, so a match on one would look telling.
COMMON = frozenset(
    terms("""able above according across actually after afterwards again against ahead all allow almost along
    already although always among another anyone anything appreciate around ask assist assistance available
    back based before below best better between both bring certain come consider considering could currently
    curious data detail different done down during each either else enough ensure especially even ever every
    everything few finally first following further get give given go going good great happen help helpful
    hope however idea include including information instead interested keep kind know last lastly later least
    less like little long look looking lot made make many maybe more most much name named need never new next
    no nor not now off often ok okay once one only other out over own particular per perhaps possible provide
    put quick quickly quite rather really regarding related relevant right same say see set several since
    someone something soon specific specified specify still sure take tell thing think though three through
    together try two type under understand until up upon use used using various want way well whatever within
    without wonder would yes yet additionally""")
)

# Everyday words say what to do, and are seldom a value themselves.
EVERYDAY_VERBS = stem_set(
    """accept allow analyze analyse apply approve arrange ask assess assign assume attach attend avoid
    become begin believe belong bring buy call cancel carry change choose close come compare confirm
    connect consider contain continue convert copy cover create delete deploy describe disable discover
    display download edit enable enjoy ensure enter estimate evaluate examine exceed execute exist
    expect explain explore export feature feel fill finish focus follow forget forgot generate get give
    go happen hear heard help hold hope identify include indicate insert install invite involve keep
    know known learn leave like list listen live locate look love made make manage match mean mention
    merge modify move need obtain occur offer open order owned participate pay perform pick play predict
    prefer prepare print proceed produce provide publish purchase put reach read receive recommend
    register remember remind remove rename rent reopen replace reply require reserve restart retrieve
    return run save say search see seek select sell send sent serve show sort specialize specify start
    stay stop submit suggest suppose switch take talk tell think transfer translate travel try turn
    understand update upload use verify view visit wait want watch wish wonder work write written"""
)
DESCRIPTIVE = stem_set(
    """able additional appropriate bad best better big broken certain common complete comprehensive
    correct desired detailed different empty entire exact existing extra favorite favourite first
    following full good great high inactive interesting large last little long low multiple
    nearby nearest necessary new newest next nice old oldest own past popular possible present previous
    private public quick ready really recent relevant remaining right several short similar simple
    single small special stale still stuck suitable sure top total unused upcoming useful various whole
    wrong maybe perhaps already always thing stuff way kind lot option result item account file folder
    directory anyone anybody everyone everybody somebody day week month year time morning afternoon
    evening night weekend"""
)
EVERYDAY = EVERYDAY_VERBS | DESCRIPTIVE

# Words for things in general, and for their being there.
EMPTY = COMMON | stem_set(
    """list entry item record object resource id number value thing stuff exist existing server system
    instance api service tool account result content info overview summary metadata belong associated
    contain full complete whole entire single call pull grab dump rid total count everyone everybody
    anybody anyone got left current identifier ones box machine mode unix"""
)
# These say that something is there. Their stems would also be those of nouns, such as a log or a store.
PRESENT = word_set(
    """configured defined registered stored saved returning installed calling authenticated successfully
    locally lying logged"""
)
RANKING = word_set("last first latest newest oldest earliest most least best worst top recent recently")
# What can be asked about a thing, as in "the restart count of".
ASPECTS = word_set("count date time status state history reason policy message log logs details")
ENDING = stem_set("closed merged resolved completed finished")
MAKING = stem_set(
    "create open author write written wrote file submit post report make made start add send sent"
)

PEOPLE = stem_set(
    """user username member person owner author assignee collaborator reviewer participant attendee follower
    watcher subscriber employee contact login creator recipient"""
)
STATES = word_set(
    """open closed active inactive pending failed failing running queued completed finished done resolved
    cancelled canceled expired scheduled stopped succeeded successful approved rejected paid unpaid enabled
    disabled suspended published"""
)
# Other words for a state.
SAME_STATE = {
    word: tuple(other for other in group.split() if other != word)
    for group in (
        "failed error errored failure failing",
        "succeeded successful success",
        "enabled active live",
        "disabled inactive",
        "done completed finished complete",
        "stopped exited",
    )
    for word in group.split()
}
# The states that a verb leads to, beyond its own participle.
BRINGS_ABOUT = {
    "close": ("closed",),
    "reopen": ("open", "opened"),
    **dict.fromkeys(("finish", "complete"), ("done", "finished", "completed")),
    **dict.fromkeys(("enable", "activate"), ("enabled", "active")),
    **dict.fromkeys(("disable", "deactivate"), ("disabled", "inactive")),
    "hide": ("hidden",),
}
# The flags that a word denies, beyond those that its prefix shows.
OPPOSITES = {
    word: tuple(others.split(","))
    for word, _, others in (
        pair.partition("=")
        for pair in """public=private private=public disabled=enabled,active enabled=disabled
        disable=enabled,active enable=disabled deactivate=active,enabled resume=paused,suspended
        reopen=closed,completed,done,resolved
        open=closed,completed,done hide=visible visible=hidden hidden=visible publish=draft published=draft
        restore=archived,deleted,trashed unfinished=completed,done outstanding=completed,done""".split()  # noqa: SIM905
    )
}
# Words in the names of fields that say what a thing is called.
NAME_FIELDS = stem_set("name title key id label slug summary subject alias")
KIND_FIELDS = stem_set("type kind")
# Names that schemas give to the same field, the likelier first.
SAME_FIELD = {
    stem(word): tuple(stem(other) for other in group.split() if other != word)
    for group in (
        "description body notes content text",
        "title name summary subject",
        "state status",
        "permission access role",
        "author creator poster reporter",
        "updated modified",
        "deadline due",
    )
    for word in group.split()
}
# How or how soon, or plain courtesy: these ask for nothing that a call would have to serve.
MANNER = word_set(
    """now immediately asap quickly permanently completely entirely forever anyway anymore altogether really
    actually simply currently presently already still yet ever again instead too away back ahead real quick
    sure exactly directly finally first next afterwards also together overall total totally please pls thx
    thanks thank cheers morning afternoon evening hey hi hello sorry ok okay right moment urgently promptly"""
)

# Frequent in Spanish, Portuguese, French, Italian or German, and rare in English sentences and names.
FOREIGN_WORDS = frozenset(
    words("""una por para que uma qual les une pour avec dans che della sono der das den dem ein
    eine einen und ist ich fur bitte""")
)

# Each line's words can stand for one another in a request.
_GROUPS = """
    image photo picture photograph pic
    movie film cinema
    song music track tune album
    buy purchase shop order
    book reserve reservation booking
    price cost fare pricing
    pay payment bill invoice
    finance financial
    company business firm corporation
    employee staff worker personnel
    customer client
    product item goods merchandise
    paper publication article literature
    research academic scholarly scientific
    summary summarize overview
    email mail inbox
    message text sms
    meeting appointment event
    task todo
    website site webpage web
    url link
    chart graph plot diagram
    recommend suggest suggestion recommendation advice
    latest recent newest
    predict forecast estimate prediction
    calculate compute determine
    convert conversion exchange transform
    compare comparison difference diff versus
    start begin launch
    stop halt end kill terminate shutdown
    restart reboot
    run execute
    check verify validate
    search find lookup discover
    create add new make generate
    update edit change modify
    delete remove erase
    send submit
    save store
    copy duplicate clone
    error bug failure problem issue
    status state
    setting configuration preference option
    login signin authenticate
    user account profile
    permission access privilege
    group team
    author writer
"""


def _related() -> dict[str, tuple[str, ...]]:
    found: dict[str, dict[str, None]] = {}
    for group in map(terms, _GROUPS.splitlines()):
        for term in group:
            found.setdefault(term, {}).update(dict.fromkeys(other for other in group if other != term))
    return {term: tuple(others) for term, others in found.items()}


RELATED = _related()
