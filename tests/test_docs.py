"""The README and the manual: their examples run, and their links and maps are true."""

import ast
import contextlib
import inspect
import re
import shutil
import subprocess
import sys
import tomllib
import types

import pytest
import typer

from routebus.config.load import load_config
from routebus_services.cli.main import application
from tests.support import needs
from tests.support.cli import routebus, up
from tests.support.examples import Transcript, commands

README = needs.ROOT / "README.md"
DOCS = needs.ROOT / "docs"
PAGES = [README, needs.ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]


def name(page):
    return str(page.relative_to(needs.ROOT))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, language)], ids=name)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pages_with("python")
async def test_python_examples_run(page, monkeypatch):
    monkeypatch.setitem(sys.modules, "example", module := types.ModuleType("example"))
    for block in blocks(page, "python"):
        code = compile(block, page.name, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(running := eval(code, vars(module))):
            await running


@pages_with("toml")
def test_configurations_load(page, tmp_path):
    for block in blocks(page, "toml"):
        (tmp_path / "routebus.toml").write_text(block)
        assert load_config("routebus.toml").model_fields_set


@pages_with("sh")
def test_commands_parse(page):
    for words in (words for block in blocks(page, "sh") for words in commands(block)):
        command = typer.main.get_command(application())
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(command.name, words)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_paths_in_the_repository_exist(page):
    paths = re.findall(
        r"`((?:contracts|shared|services|infra|scripts|examples|tests)/[\w./-]*)", page.read_text()
    )
    modules = re.findall(r"python -m ([\w.]+)", page.read_text())
    paths += [
        module.replace(".", "/") + ".py" for module in modules if module.startswith(("scripts.", "tests."))
    ]
    assert [path for path in paths if not (needs.ROOT / path).exists()] == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    pages = [page.relative_to(DOCS) for page in DOCS.rglob("*.md") if page != index]
    assert [page for page in pages if f"({page})" not in index.read_text()] == []


def architecture(heading):
    return re.search(rf"^#+ {heading}\n(.*?)^#", (DOCS / "architecture.md").read_text(), re.M | re.S)[1]


def packages(folder):
    return {file.parent.name for file in (needs.ROOT / folder).glob("*/__init__.py")}


def test_the_map_has_the_library_in_the_layers_that_are_enforced():
    contracts = tomllib.loads((needs.ROOT / "pyproject.toml").read_text())["tool"]["importlinter"][
        "contracts"
    ]
    rows = next(contract["layers"] for contract in contracts if contract["type"] == "layers")
    enforced = {
        package: str(layer)
        for layer, row in enumerate(reversed(rows))
        for package in re.findall(r"routebus\.(\w+)", row)
    }
    mapped = {p: layer for layer, p in re.findall(r"^\| (\d+) \| `(\w+)`", architecture("The library"), re.M)}
    assert mapped == enforced
    modules = {file.stem for file in (needs.ROOT / "shared/routebus").glob("[a-z]*.py")}
    assert set(mapped) == packages("shared/routebus") | modules


def test_the_map_has_every_package_of_the_services():
    mapped = re.findall(r"^\| `(\w+)`", architecture("The services"), re.M)
    assert set(mapped) == packages("services/routebus_services")


def test_the_readme_takes_a_reader_to_their_own_api(shop):
    shop.file.rename("openapi.yaml")
    (block,) = [block for block in blocks(README, "sh") if "--base-url" in block]
    runs = [routebus(*words) for words in commands(block.replace("http://127.0.0.1:8000", shop.url))]
    assert [ran.code for ran in runs] == [0] * len(runs), runs
    assert any("Tourer" in ran.out for ran in runs)


def test_the_readme_takes_a_clients_servers_to_a_first_call(tmp_path):
    (file := tmp_path / "mcp.json").write_text('{"mcpServers": {"time": {"command": "mcp-server-time"}}}')
    (block,) = [block for block in blocks(README, "sh") if "tools import" in block]
    importing, starting = commands(block.replace("~/.cursor/mcp.json", str(file)))
    assert (routebus(*importing).code, starting) == (0, ["up"])
    assert routebus("tools", "sync", "--db", "r.db").code == 0  # as `up` does
    assert (
        "+09:00"
        in routebus("call", "time.get_current_time", "--arg", "timezone=Asia/Tokyo", "--db", "r.db").out
    )


def test_the_tutorial_prints_what_it_shows(tmp_path, monkeypatch):
    port = str(needs.free_port())
    text = (DOCS / "tutorial.md").read_text().replace("8000", port)
    shutil.copytree(needs.ROOT / "examples/shop", tmp_path, dirs_exist_ok=True)
    transcript = Transcript()
    with contextlib.ExitStack() as running:
        for language, block in re.findall(r"^```(\w+)\n(.*?)^```$", text, re.M | re.S):
            if language == "toml":
                with (tmp_path / "routebus.toml").open("a") as config:
                    config.write(block)
            elif found := re.search(r"^python (.*) &$", block, re.M):
                server = subprocess.Popen([sys.executable, *found[1].split()], stdout=subprocess.PIPE)
                running.enter_context(server)
                running.callback(server.terminate)
                assert server.stdout.readline()
            elif block == "routebus up\n":
                needs.program("nats-server")
                monkeypatch.setenv("ROUTEBUS_SERVER", running.enter_context(up(tmp_path)).url)
            transcript.follow(block)
    assert transcript.last.out.count("Cargo") == 1
