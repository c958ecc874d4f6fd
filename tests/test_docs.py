"""The examples in the README and the docs."""

import ast
import inspect
import re
import shlex
import sys
import types

import pytest
import typer

from routebus.config.load import load_config
from routebus_services.cli.main import app
from tests.support import needs
from tests.support.cli import routebus

README = needs.ROOT / "README.md"
PAGES = [README, *sorted((needs.ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, language)], ids=lambda p: p.name)


def commands(block):
    """The arguments of each `routebus` command in a shell example."""
    for line in block.replace("\\\n", " ").splitlines():
        if found := re.match(r"(?:\$ )?(?:\w+=\S+ +)*routebus (.*)", line):
            words = shlex.split(found[1], comments=True)
            yield words[: next((at for at, word in enumerate(words) if word in ("|", ">", "&", "&&")), None)]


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
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(command.name, words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in README.read_text()] == []


def test_the_readme_takes_a_reader_to_their_own_api(shop):
    shop.file.rename("openapi.yaml")
    (block,) = [block for block in blocks(README, "sh") if "--base-url" in block]
    runs = [routebus(*words) for words in commands(block.replace("http://127.0.0.1:8000", shop.url))]
    assert [ran.code for ran in runs] == [0] * len(runs), runs
    assert any("Tourer" in ran.out for ran in runs)
