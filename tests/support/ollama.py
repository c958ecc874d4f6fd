"""A real Ollama server with SmolLM2-135M. The converted model is kept under .tools for the next run."""

import fcntl
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.support import needs

WEIGHTS = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Named one by one, since a mirror may serve a model's files without its listing.
FILES = [
    "config.json",
    "generation_config.json",
    "merges.txt",
    "model.safetensors",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.json",
]
MODELS = needs.ROOT / ".tools" / "ollama-models"


class OllamaServer:
    model = "smollm2-test"

    def __init__(self, folder):
        self.program, self.folder, self.port = needs.program("ollama"), folder, needs.free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {
            "PATH": needs.SEARCH_PATH,
            "HOME": str(folder),
            "OLLAMA_HOST": f"127.0.0.1:{self.port}",
            "OLLAMA_MODELS": str(MODELS),
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_NOPRUNE": "1",  # a starting server would delete the files that another is still writing
        }

    def __enter__(self):
        MODELS.mkdir(parents=True, exist_ok=True)
        with (self.folder / "ollama.log").open("w") as log:
            self.process = subprocess.Popen(
                [self.program, "serve"], env=self.environment, stdout=log, stderr=log, start_new_session=True
            )
        try:
            needs.wait_for_port(self.port, self.process)
            with (MODELS / "create.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if self._run("show", self.model).returncode:
                    self._create()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)  # the server and its model runners
        self.process.wait()

    def _create(self):
        hub = needs.module("huggingface_hub")
        weights = self.folder / "weights"  # Ollama wants plain files, and the hub's cache holds links
        try:
            for name in FILES:
                hub.hf_hub_download(WEIGHTS, name, local_dir=weights)
        except OSError as error:
            needs.missing(f"cannot download {WEIGHTS}: {error}")
        (self.folder / "Modelfile").write_text(f"FROM {weights}\nPARAMETER num_thread 1\n")
        created = self._run("create", self.model, "-f", self.folder / "Modelfile")
        shutil.rmtree(weights)
        assert created.returncode == 0, created.stderr[-2000:]

    def _run(self, *arguments):
        command = [self.program, *arguments]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, OllamaServer(Path(scratch)) as server:
        print(f"Ollama has {server.model}")
