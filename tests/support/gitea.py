"""A real Gitea on loopback, with one administrator.

with Gitea() as gitea:
    gitea.api("POST", "/user/repos", {"name": "atlas", "auto_init": True})
    gitea.base_url, gitea.document_url, gitea.user, gitea.password, gitea.token
"""

import json
import os
import pwd
import secrets
import shutil
import subprocess
import tempfile
import urllib.request
from pathlib import Path

from tests.support import needs

SETTINGS = """\
RUN_USER = {account}
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
"""


class Gitea:
    user = "keeper"

    def __init__(self):
        self.port, self.password = needs.free_port(), secrets.token_hex(12)
        self.url = f"http://127.0.0.1:{self.port}"
        self.base_url, self.document_url = f"{self.url}/api/v1", f"{self.url}/swagger.v1.json"
        self.folder = self.process = self.token = None

    def start(self):
        program, git = needs.program("gitea"), needs.program("git")
        # Gitea refuses to run as root, and `nobody` may be able to read neither the checkout nor TMPDIR.
        root = os.geteuid() == 0
        account = pwd.getpwnam("nobody") if root else pwd.getpwuid(os.geteuid())
        self.folder = Path(tempfile.mkdtemp(prefix="routebus-gitea-", dir="/tmp" if root else None))
        settings = self.folder / "app.ini"
        settings.write_text(SETTINGS.format(account=account.pw_name, folder=self.folder, port=self.port))
        path = os.pathsep.join([str(Path(git).parent), os.defpath])
        options = {
            "cwd": self.folder,
            "env": {"HOME": str(self.folder), "USER": account.pw_name, "PATH": path},
        }
        if root:
            program = shutil.copy(program, self.folder / "gitea")
            for owned in (self.folder, settings, program):
                os.chown(owned, account.pw_uid, account.pw_gid)
            options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        try:
            self._launch([program, "-c", settings], options)
        except BaseException:
            self.close()
            raise
        return self

    def _launch(self, command, options):
        def run(*arguments):
            done = subprocess.run([*command, *arguments], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        run("migrate")
        identity = ["--username", self.user, "--password", self.password, "--email", "keeper@example.test"]
        run("admin", "user", "create", *identity, "--admin", "--must-change-password=false")
        self.token = run("admin", "user", "generate-access-token", "-u", self.user, "--raw").split()[-1]
        with (self.folder / "gitea.log").open("w") as log:
            self.process = subprocess.Popen([*command, "web"], stdout=log, stderr=log, **options)
        needs.wait_for_port(self.port, self.process)

    def api(self, method, path, body=None):
        """Ask Gitea directly, to set a scene or to judge what a call did."""
        headers = {"Authorization": f"token {self.token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.base_url + path, data, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.loads(response.read() or "null")

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    __enter__ = start

    def __exit__(self, *_):
        self.close()
