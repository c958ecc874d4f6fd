"""Everyday English words, which say what to do and are seldom a value themselves."""

from routebus.arguments.words import stem_set

VERBS = stem_set(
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
    following full good great high important inactive interesting large last little long low multiple
    nearby nearest necessary new newest next nice old oldest own past popular possible present previous
    private public quick ready really recent relevant remaining right several short similar simple
    single small special stale still stuck suitable sure top total unused upcoming useful various whole
    wrong maybe perhaps already always thing stuff way kind lot option result item account file folder
    directory anyone anybody everyone everybody somebody day week month year time morning afternoon
    evening night weekend"""
)
EVERYDAY = VERBS | DESCRIPTIVE
