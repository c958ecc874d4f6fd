"""A client's values as Routebus writes them: variables resolved, and secrets replaced by references.

A client does not mark its secrets, so they are known by their names and their shapes. Not every value can
be treated as one, because a secret is also removed from whatever the server answers.
"""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from routebus.base.errors import SchemaSourceError
from routebus.config.secrets import EMBEDDED, is_reference
from routebus.sources.imported import Names, safe_name

_VARIABLE = re.compile(r"\$\{([^{}]+)\}|\{((?:env|file):[^{}]+)\}|^\$([A-Z_][A-Z0-9_]*)$")
_PUBLIC_VARIABLE = re.compile(r"HOME|USER|PWD|PATH|TMPDIR|SHELL|LANG|XDG_\w+")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_NAME = re.compile(
    r"(?:token|secret|pass(?:word|wd|phrase|code)|credential|cookie|(?:api|access|private|app)key)\b"
    r"|\b(?:keys?|secrets|credentials|cookies|creds?|pass|pwd?|pin|pat|auth|authorization|bearer|jwt|dsn|sig"
    r"|signature|session|webhook|connection|conn|salt)\b"
)
_ABOUT_A_SECRET = re.compile(
    r"^(?:no|skip|disable)\b|\b(?:file|path|dir|type|mode|method|timeout|limit|ttl|size|name|port)$"
)
_LABELLED = re.compile(r"""(?<![\w-])([\w-]++)["']?\s*[=:]""")
_PASSWORD = re.compile(r"://[^/\s@]+@|://[^/\s:]*:\S{1,500}@|[^\s:/@]:[^\s:/@]+@|\b(?:[Bb]earer|Basic) \S")
_PREFIXED = re.compile(r"\b(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|hf|ntn|secret)[-_]\w")
_RUN = re.compile(r"[A-Za-z0-9]{12,}")
_INTRODUCTION = re.compile(r"""(?:(?<![\w-])[\w-]++["']?\s*+[=:]\s*+["']?)?(?:(?i:bearer|basic|token) )?$""")
_FLAG = re.compile(r"(--?[\w-]+=)(.*)", re.DOTALL)


def _names_a_secret(name: str) -> bool:
    words = " ".join(_WORD.findall(name)).lower()
    return bool(_SECRET_NAME.search(words)) and not _ABOUT_A_SECRET.search(words)


def _is_random(run: str) -> bool:
    turns = len(re.findall(r"(?=[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z])", run))
    return turns >= (2 if re.search(r"\d", run) else len(run) // 4 + 1)


def is_secret(name: str, value: str) -> bool:
    if value.strip().lower() in ("", "true", "false", "0", "1"):
        return False
    is_path = value.startswith(("/", "~/", "./", "../"))
    if is_path and (not _names_a_secret(name) or os.path.exists(value)):  # noqa: PTH110 (never raises)
        return False
    labels = (found[1] for found in _LABELLED.finditer(value))
    return (
        any(map(_names_a_secret, (name, *labels)))
        or bool(_PASSWORD.search(value) or _PREFIXED.search(value))
        or ("@sha256:" not in value and any(map(_is_random, _RUN.findall(value))))
    )


class ServerValues:
    """Those of one server. `files` gets each secret by its path; one that is empty awaits the user."""

    def __init__(self, key: str, folder: str, taken: Names, workspace: Path | None) -> None:
        self._key, self._folder, self._taken, self._workspace = key, folder, taken, workspace
        self.files: dict[str, str] = {}
        self.own_variables: set[str] = set()
        self._inputs: dict[str, str] = {}

    def keep(self, label: str, secret: str) -> str:
        """A reference to a new file."""
        path = f"{self._folder}/{self._taken.claim(f'{self._key[:80]}.{safe_name(label)[:80]}'.lower())}"
        self.files[path] = secret
        return f"${{file:{path}}}"

    def resolved(self, text: str) -> str:
        return _VARIABLE.sub(self._variable, text)

    def _variable(self, found: re.Match[str]) -> str:
        name = found[1] or found[2] or found[3]
        if name.startswith("input:"):
            self._inputs[name] = self._inputs.get(name) or self.keep(name.removeprefix("input:"), "")
            return self._inputs[name]
        if name.startswith("file:"):
            return f"${{{name}}}"
        workspace = self._workspace or Path.cwd()
        known = {"workspaceFolder": workspace, "workspaceFolderBasename": workspace.name, "cwd": workspace}
        known |= {"workspaceRoot": workspace, "userHome": Path.home(), "pathSeparator": "/", "/": "/"}
        if name in known:
            return str(known[name])
        if name in self.own_variables:  # the server's own command expands it
            return found[0]
        variable, has_default, default = name.removeprefix("env:").partition(":-")
        if name.startswith(("command:", "config:", "workspaceFolder:")):
            raise SchemaSourceError(f"only its client knows ${{{name[:60]}}}; put the value in its place")
        if not (variable.isidentifier() and (variable.isupper() or name.startswith("env:"))):
            return found[0]  # a shell's own syntax, or part of a password
        if has_default and not os.environ.get(variable):
            return default
        if _PUBLIC_VARIABLE.fullmatch(variable):
            return os.environ.get(variable, "")
        return f"${{env:{variable}}}"

    def text(self, name: str, value: str) -> str:
        """`name` is what labels the value, if anything does."""
        return self._hidden(name, self.resolved(value))

    def _hidden(self, name: str, value: str) -> str:
        parts = EMBEDDED.split(value)
        if len(parts) == 1:
            return self.keep(name or "argument", value) if is_secret(name, value) else value
        for at, part in enumerate(parts):
            # What only introduces a reference, as "Bearer " does, is no secret.
            rest = _INTRODUCTION.sub("", part) if parts[at + 1 :] else part
            if at % 2:
                parts[at] = f"${{{part}}}"
            elif re.search(r"\w", rest) and is_secret(name, rest):
                parts[at] = part.replace(part.strip(), self.keep(name or "argument", part.strip()))
        return "".join(parts)

    def setting(self, name: str, value: str) -> str:
        """For `env` or a header, where a whole value can be a reference."""
        text = self.text(name, value)
        if is_reference(text):  # such as file:./dev.db, which would be taken for one
            text = self.keep(name, text)
        return whole[1] if (whole := EMBEDDED.fullmatch(text)) else text

    def arguments(self, words: list[str]) -> list[str]:
        found = []
        for before, word in zip(["", *words], words, strict=False):
            if flag := _FLAG.fullmatch(word):
                found.append(flag[1] + self.text(flag[1].strip("-="), flag[2]))
            else:
                labelled = before.startswith("-") and "=" not in before and not word.startswith("-")
                found.append(self.text(before.strip("-") if labelled else "", word))
        return found

    def url(self, address: str) -> str:
        """`address` has been resolved, and has no user. Hosted servers put keys in the path and the query."""
        start, slash, rest = re.split(r"((?<!/)/(?!/)|\?|$)", address, maxsplit=1)

        def hidden(found: re.Match[str]) -> str:
            name, value = found[1] or "", found[2]
            if not value or not (is_secret(name, unquote(value)) or re.fullmatch(r"[0-9a-f-]{32,}", value)):
                return found[0]
            return name + self.keep(name.strip("=") or "path", value)

        return start + slash + re.sub(r"\$\{[^{}]+\}|([^/?&=]+=)?((?:(?!\$\{)[^/?&])*)", hidden, rest)
