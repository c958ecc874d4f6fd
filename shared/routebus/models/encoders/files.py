"""Finding a model's files, in a folder or on the hub."""

import hashlib
import json
from pathlib import Path
from typing import Any

from routebus.base.errors import ConfigError, UnavailableError

_SAMPLE = 1 << 20
_ABSENT = (401, 403, 404)


class ModelFiles:
    """Files that were downloaded once are used with no network."""

    def __init__(self, model: str) -> None:
        self.model = model
        self._online = False
        folder = Path(model).expanduser()
        self.folder = folder if folder.is_dir() else None
        if not self.folder and (model.startswith((".", "/", "~")) or model.count("/") > 1 or not model):
            raise ConfigError(f"the encoder {model!r} is not a folder; give a folder or a hub name")

    def local(self, *names: str) -> Path | None:
        """The first of `names` that is on this machine."""
        if self.folder:
            return next((path for name in names if (path := self.folder / name).is_file()), None)
        from huggingface_hub import try_to_load_from_cache

        found = (try_to_load_from_cache(self.model, name) for name in names)
        return next((Path(path) for path in found if isinstance(path, str)), None)

    def find(self, *names: str) -> Path | None:
        """The first of `names` that the model has, downloaded if need be."""
        if (path := self.local(*names)) or self.folder:
            return path
        return next((path for name in names if (path := self._download(name))), None)

    def _download(self, name: str) -> Path | None:
        from huggingface_hub import hf_hub_download

        try:
            path = Path(hf_hub_download(self.model, name))
        except Exception as error:  # the hub client lets its HTTP library's errors through
            # A mirror's refusal arrives as the cause of a general error.
            responses = (getattr(e, "response", None) for e in (error, error.__cause__))
            if any(response is not None and response.status_code in _ABSENT for response in responses):
                return None
            raise UnavailableError(
                f"cannot download {name} of the encoder {self.model!r} ({type(error).__name__}); "
                "check the name and the network, or give a folder that holds the model"
            ) from error
        self._online = True
        return path

    def settings(self, name: str) -> dict[str, Any]:
        """An optional JSON file. The hub is asked for it only along with other files."""
        path = self.find(name) if self._online else self.local(name)
        try:
            return dict(json.loads(path.read_text(encoding="utf-8-sig"))) if path else {}
        except (ValueError, TypeError) as error:
            raise ConfigError(f"{path} is not a JSON object: {error}") from error


def fingerprint(weights: Path) -> str:
    """Tells models apart by content, from samples of the file, so a retrained folder gets new vectors."""
    size = weights.stat().st_size
    found = hashlib.sha256(str(size).encode())
    with weights.open("rb") as file:
        for part in range(8):
            file.seek(max(0, size - _SAMPLE) * part // 7)
            found.update(file.read(_SAMPLE))
    return found.hexdigest()[:16]
