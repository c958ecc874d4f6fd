"""Keeping a tool's secrets out of whatever comes back from it."""

import base64
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import msgspec

from routebus.config.secrets import EMBEDDED, is_reference, reveal

REDACTED = "[redacted]"
_SHORTEST = 4  # anything shorter would match ordinary data everywhere
_UNMISTAKABLE = 8  # anything shorter is matched only as a whole word
_REMEMBERED = 64
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;", " ": r"\+"}
_SHORT_ESCAPES = {"\b": "b", "\t": "t", "\n": "n", "\f": "f", "\r": "r"}
_LIBRARIES = ("httpx2", "httpcore2", "mcp", "client")


def _spellings(character: str) -> str:
    """A character as it is, or escaped for a URL (once or twice), JSON or HTML."""
    if character.isascii() and character.isalnum():
        return character
    units = character.encode("utf-16-be", "replace").hex(" ", 2).split()
    forms = [
        "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace")),
        "".join(rf"\\u{unit}" for unit in units),
        f"&#0*{ord(character)};|&#x0*{ord(character):x};",
        *([_ENTITIES[character]] if character in _ENTITIES else []),
        *([rf"\\{{1,4}}{_SHORT_ESCAPES[character]}"] if character in _SHORT_ESCAPES else []),
    ]
    return rf"(?:(?i:{'|'.join(forms)})|\\{{0,3}}{re.escape(character)})"


def _encoded(secret: str) -> set[str]:
    """Its hexadecimal form, and its Base64 form at each offset within a longer text."""
    raw = secret.encode(errors="replace")
    forms = {raw.hex(), raw.hex().upper()}
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        forms.add(encode(raw).decode())
        for offset, skip in enumerate((0, 2, 3)):
            forms.add(encode(bytes(offset) + raw).decode()[skip : (offset + len(raw)) * 4 // 3])
    return {form for form in forms if len(form) >= _UNMISTAKABLE}


class _Form:
    """One way to write a secret. `clue` survives any escaping, so most texts are cleared by one search."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.clue = max(re.findall("[A-Za-z0-9]+", text), key=len, default="")

    def remove(self, text: str) -> str:
        if self.clue not in text:
            return text
        pattern = "".join(map(_spellings, self._text))
        if len(self._text) < _UNMISTAKABLE:
            pattern = f"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{{2}})){pattern}(?![A-Za-z0-9])"
        return re.sub(pattern, REDACTED, text)


class Secrets:
    """The secrets that one tool has lately been given."""

    def __init__(self) -> None:
        self._known: dict[str, list[str]] = {}
        self._forms: list[_Form] = []

    def reveal(self, reference: str) -> str:
        """Read anew on each use, so that a rotated secret needs no restart."""
        value = reveal(reference)
        self.add(value)
        if match := re.fullmatch(r"[A-Za-z-]+ (\S+)", value):  # "token abc" may be echoed as "abc"
            self.add(match[1])
        return value

    def fill(self, text: str) -> str:
        """`text` with the secrets that it embeds."""
        return EMBEDDED.sub(lambda found: self.reveal(found[1]), text)

    def value_of(self, setting: str) -> str:
        """Of a setting that is a reference, or else text."""
        return self.reveal(setting) if is_reference(setting) else self.fill(setting)

    def add(self, secret: str) -> None:
        if secret in self._known:
            self._known[secret] = self._known.pop(secret)
        elif len(secret) >= _SHORTEST:
            self._known[secret] = [secret, *_encoded(secret)]
            if len(self._known) > _REMEMBERED:
                del self._known[next(iter(self._known))]
            texts = {text for forms in self._known.values() for text in forms}
            self._forms = [_Form(text) for text in sorted(texts, key=len, reverse=True)]

    def scrub(self, value: Any) -> Any:
        """A JSON value without the secrets; `value` itself when it has no trace of one."""
        if not self._forms or value is None:
            return value
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        forms = [form for form in self._forms if form.clue in text]
        return _scrubbed(value, forms) if forms else value

    @contextmanager
    def guarding_logs(self) -> Iterator[None]:
        """Scrub what the HTTP and MCP libraries log from this task, and from those that it starts."""
        previous = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(previous)


def _scrubbed(value: Any, forms: list[_Form]) -> Any:
    if isinstance(value, str):
        for form in forms:
            value = form.remove(value)
    elif isinstance(value, dict):
        return {_scrubbed(key, forms): _scrubbed(item, forms) for key, item in value.items()}
    elif isinstance(value, list):
        return [_scrubbed(item, forms) for item in value]
    elif type(value) is int and _scrubbed(str(value), forms) == REDACTED:
        return REDACTED
    return value


_in_use: ContextVar[Secrets | None] = ContextVar("routebus_secrets", default=None)


def _scrub_record(record: logging.LogRecord) -> bool:
    if secrets := _in_use.get():
        record.msg, record.args = secrets.scrub(record.getMessage()), None
        # A traceback's text quotes the message that caused it.
        record.exc_info = record.exc_text = None
    return True


def filter_library_logs() -> None:
    """Call after importing a library: a logger's filter does not cover its children."""
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] in _LIBRARIES:
            logging.getLogger(name).addFilter(_scrub_record)
