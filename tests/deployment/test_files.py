"""What Compose makes of docker-compose.yml, and what the Dockerfile builds from."""

import tomllib
from pathlib import Path

import pytest

from routebus.config.load import load_config
from tests.deployment.containers import image
from tests.support import needs


@pytest.fixture(scope="module")
def project(prepared):
    return prepared.project()


def test_without_preparing_compose_names_the_script(checkout):
    ran = checkout.compose("config")
    assert ran.returncode and "infra/prepare-compose.sh" in ran.stderr


def test_preparing_again_keeps_the_settings_and_every_secret(prepared):
    with (prepared.folder / "deploy/config/routebus.toml").open("a") as settings:
        settings.write("# mine\n")
    files = [prepared.folder / ".env", *(p for p in (prepared.folder / "deploy").rglob("*") if p.is_file())]
    before = [path.read_bytes() for path in files]
    prepared.prepare()
    assert [path.read_bytes() for path in files] == before
    assert not any(path.stat().st_mode & 0o077 for path in files)


def test_nothing_runs_as_root_or_is_published_beyond_loopback(project):
    for name, service in project["services"].items():
        assert int(service["user"].split(":")[0]) > 0, name
        assert image(service["build"]["target"])["USER"] == ["10001:10001"]
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        assert name == "registry" or service["healthcheck"]["test"]


def test_a_service_gets_only_its_own_secrets(project):
    for name, service in project["services"].items():
        files = [
            Path(project["secrets"][secret["source"]]["file"]).stem for secret in service.get("secrets", [])
        ]
        user = "decision-worker" if name.endswith("worker") else name
        assert files == ([] if name in ("nats", "ollama") else [user])
        assert name == "nats" or not any("deploy/access" in mount["source"] for mount in service["volumes"])
        assert ("OPERATOR_TOKEN" in service.get("environment", {})) == (name == "gateway")


def test_workers_scale_and_their_backends_are_in_the_settings(prepared, project):
    backends = load_config(prepared.folder / "deploy/config/routebus.toml").decision.backends
    workers = {name: service for name, service in project["services"].items() if name.endswith("worker")}
    kinds = {backends[worker["command"][-1]].kind: worker.get("profiles") for worker in workers.values()}
    assert kinds == {"embedding": None, "ollama": ["ollama"], "laya": ["laya"]}
    assert not any({"ports", "container_name"} & set(worker) for worker in workers.values())
    assert workers["laya-worker"]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == [
        "gpu"
    ]


def test_the_build_context_is_the_package_and_nothing_else(project):
    settings = tomllib.loads((needs.ROOT / "pyproject.toml").read_text())
    packages = settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {
        "pyproject.toml",
        "LICENSE",
        settings["project"]["readme"],
        *(Path(p).parts[0] for p in packages),
    }
    assert {source for line in image("build")["COPY"] for source in line.split()[:-1]} == needed
    rules = [line for line in (needs.ROOT / ".dockerignore").read_text().splitlines() if line[0] != "#"]
    assert rules[0] == "*" and {rule[1:] for rule in rules if rule[0] == "!"} == needed
    extras = {image("build")["ARG"][0].removeprefix("EXTRAS=")}
    extras |= {value for s in project["services"].values() for value in s["build"].get("args", {}).values()}
    assert set(",".join(extras).split(",")) <= set(settings["project"]["optional-dependencies"])
