"""Finding a model's files, in a folder or on the hub."""

import hashlib
import json
from pathlib import Path
from typing import Any

from routebus.errors import ConfigError, UnavailableError

_SAMPLE = 1 << 20


class ModelFiles:
    """Files that were downloaded once are used with no network."""

    def __init__(self, model: str) -> None:
        self.model = model
        folder = Path(model).expanduser()
        self.folder = folder if folder.is_dir() else None
        if not self.folder and (model.startswith((".", "/", "~")) or model.count("/") > 1 or not model):
            raise ConfigError(f"the encoder {model!r} is not a folder; give a folder or a hub name")

    def find(self, *names: str) -> Path | None:
        """The first of `names` that the model has."""
        if self.folder:
            return next((path for name in names if (path := self.folder / name).is_file()), None)
        return next((path for name in names if (path := self._fetch(name))), None)

    def _fetch(self, name: str) -> Path | None:
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        try:
            if (known := try_to_load_from_cache(self.model, name)) is not None:
                return Path(known) if isinstance(known, str) else None
            return Path(hf_hub_download(self.model, name))
        except errors.RemoteEntryNotFoundError:
            return None
        except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
            raise ConfigError(f"the encoder {self.model!r} is neither a folder nor on the hub") from error
        except Exception as error:  # the hub client lets its HTTP library's errors through
            raise UnavailableError(
                f"cannot download {name} of the encoder {self.model!r} ({type(error).__name__}); "
                "check the name and the network, or give a folder that holds the model"
            ) from error

    def settings(self, name: str) -> dict[str, Any]:
        path = self.find(name)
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
