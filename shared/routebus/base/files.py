"""Files that only this account may read."""

import os
import tempfile
from pathlib import Path

DRAFT = ".draft-"
"""How the name of an unfinished file begins. A killed process can leave one behind."""


def private_folder(path: Path) -> Path:
    """Closed to other accounts, and ignored by git."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.chmod(0o700)
    (path / ".gitignore").write_text("*\n")
    return path


def write_private(path: Path, text: str, *, sync: bool = False) -> None:
    """Private from its first byte, and never seen half written."""
    with tempfile.NamedTemporaryFile(
        "w", dir=path.parent, prefix=DRAFT, encoding="utf-8", delete=False
    ) as draft:
        draft.write(text)
        draft.flush()
        if sync:
            os.fsync(draft.fileno())
    Path(draft.name).replace(path)
