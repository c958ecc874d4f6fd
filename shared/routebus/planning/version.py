"""The version of the code that makes plans: a digest of it, so nobody has to remember to raise it."""

import hashlib
import unicodedata
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import Stemmer

SOURCES = (
    *("planning", "ranking", "arguments", "reading", "text", "catalog"),
    *("config/planning.py", "policy/authority.py", "config/rules.py"),
)
"""A test checks that these cover all that the pipeline imports."""

_ROOT = Path(__file__).parents[1]


def source_files(root: Path = _ROOT) -> Iterator[Path]:
    for source in (root / name for name in SOURCES):
        for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
            if path.is_file() and path.suffix != ".pyc" and not path.name.startswith("."):
                yield path


def ranking_version(root: Path = _ROOT) -> str:
    libraries = (Stemmer.version(), version("python-dateutil"), unicodedata.unidata_version)
    digest = hashlib.sha256(repr(libraries).encode())
    for path in source_files(root):
        digest.update(path.relative_to(root).as_posix().encode())
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return f"ranking-{digest.hexdigest()[:16]}"


RANKING_VERSION = ranking_version()
