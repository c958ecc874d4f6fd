"""The shape of code that needs answers but does no I/O: it yields a question and is sent the answer."""

from collections.abc import Generator
from typing import TypeVar

from routebus_contracts.questions import Answer, Question

T = TypeVar("T")
Steps = Generator[Question, Answer, T]
