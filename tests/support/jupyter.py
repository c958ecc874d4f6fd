"""A real Jupyter Server on loopback. Its document declares no security scheme: send `authorization`."""

import os
import secrets
import subprocess
import sys

from tests.support import needs


class Jupyter:
    def __init__(self, folder):
        self.folder, self.root = folder, folder / "files"
        self.port, self.token = needs.free_port(), secrets.token_hex(16)
        self.url = f"http://127.0.0.1:{self.port}"
        self.document_url, self.authorization = f"{self.url}/api/spec.yaml", f"token {self.token}"
        self.process = None

    def start(self):
        needs.program("jupyter-server")
        self.root.mkdir(parents=True, exist_ok=True)
        private = {f"JUPYTER_{kind}_DIR": str(self.folder / kind) for kind in ("RUNTIME", "CONFIG", "DATA")}
        command = [sys.executable, "-m", "jupyter_server", "--allow-root", "--no-browser", "--ip=127.0.0.1"]
        command += [f"--port={self.port}", "--ServerApp.port_retries=0", f"--ServerApp.root_dir={self.root}"]
        command += ["--ServerApp.terminals_enabled=False", "--FileContentsManager.delete_to_trash=False"]
        with (self.folder / "jupyter.log").open("w") as log:
            env = os.environ | private | {"JUPYTER_TOKEN": self.token}
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env
            )
        try:
            needs.wait_for_port(self.port, self.process)
        except BaseException:
            self.close()
            raise
        return self

    def close(self):
        self.process.terminate()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.close()
