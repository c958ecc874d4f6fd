"""The library's logger. It ends in `logging`, so a program that embeds Routebus decides what is shown."""

import logging

import structlog

NAME = "routebus"

log: structlog.typing.FilteringBoundLogger = structlog.wrap_logger(logging.getLogger(NAME))
