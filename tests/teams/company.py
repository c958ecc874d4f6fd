"""docs/how-to/two-teams.md, set up for real: Gitea, an identity provider, a webhook and `routebus up`."""

import re
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2

from tests.support import needs
from tests.support.cli import up
from tests.support.gitea import Gitea
from tests.support.http import HttpServer

PAGE = (needs.ROOT / "docs/how-to/two-teams.md").read_text()


class IdentityProvider:
    """Each start signs with a new key."""

    def __init__(self, folder, site):
        packages = needs.ROOT / ".tools/oidc/node_modules"
        if not packages.is_dir():
            needs.missing("oidc-provider is not installed; run infra/test-programs.sh oidc")
        shutil.copytree(Path(__file__).parent / "provider", folder)
        (folder / "node_modules").symlink_to(packages)
        self.folder, self.site, self.port = folder, site, needs.free_port()
        self.url = f"http://localhost:{self.port}"

    def __enter__(self):
        command = [needs.program("node"), "provider.js", str(self.port), f"{self.site}/mcp", f"{self.site}/"]
        with (self.folder / "provider.log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        needs.wait_for_port(self.port, self.process)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


@dataclass
class Company:
    folder: Path
    gitea: Gitea
    provider: IdentityProvider
    hook: HttpServer
    site: str
    server: str

    def issue(self, title):
        (found,) = [i for i in self.gitea.api("GET", "/repos/web-team/site/issues") if i["title"] == title]
        return found


def _token_of_new_user(gitea, name):
    account = {"username": name, "email": f"{name}@example.test", "password": gitea.password}
    gitea.api("POST", "/admin/users", account | {"must_change_password": False})
    wanted = {"name": "routebus", "scopes": ["all"]}
    url = f"{gitea.base_url}/users/{name}/tokens"
    return httpx2.post(url, json=wanted, auth=(name, gitea.password), trust_env=False).json()["sha1"]


@contextmanager
def running_company(folder):
    needs.program("nats-server")
    site = f"http://127.0.0.1:{(port := needs.free_port())}"
    with ExitStack() as stack:
        provider = stack.enter_context(IdentityProvider(folder / "provider", site))
        gitea, hook = stack.enter_context(Gitea()), stack.enter_context(HttpServer())
        (secrets := folder / "secrets/gitea").mkdir(parents=True)
        for team in ("web", "data"):
            (secrets / team).write_text(f"token {_token_of_new_user(gitea, f'{team}-team')}\n")
        gitea.api("POST", "/admin/users/web-team/repos", {"name": "site", "private": True})
        text = "\n".join(re.findall(r"^```toml\n(.*?)^```$", PAGE, re.M | re.S))
        for shown, real in {
            "port = 4280": f"port = {port}",
            "http://127.0.0.1:3000": gitea.url,
            "https://login.example.com": provider.url,
            "https://routebus.example.com": site,
        }.items():
            assert shown in text
            text = text.replace(shown, real)
        (folder / "routebus.toml").write_text(text)
        running = stack.enter_context(up(folder, env={"WEB_HOOK": hook.url, "WEB_HOOK_SECRET": "s" * 32}))
        yield Company(folder, gitea, provider, hook, site, running.url)
