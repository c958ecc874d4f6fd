"""Examples and aliases in the configuration."""

import json

import pytest

from tests.ranking.household import planner, routed
from tests.support.cli import routebus

CONFIG = """
[routes."post.track"]
examples = ["where is my parcel", "has the courier been yet"]

[routes."post.price*"]
aliases = ["franking"]
"""


def catalog(path, wording):
    endpoints = [
        {"name": name, "description": text, "input_schema": {"type": "object"}, "read_only": True}
        for name, text in (("track", wording), ("prices", "Get the postage rates"))
    ]
    path.write_text(json.dumps([{"tool": "post", "description": "", "endpoints": endpoints}]))
    return path


def test_examples_and_aliases_survive_a_re_import(tmp_path):
    (tmp_path / "routebus.toml").write_text(CONFIG)
    db, config = ("--db", tmp_path / "r.db"), ("--config", tmp_path / "routebus.toml")

    def endpoints(*options):
        plans = (routebus("plan", query, *db, *options, "--json").json for query in ("my parcel", "franking"))
        return [call["endpoint"] for plan in plans for call in plan["calls"]]

    for wording in ("Follow a shipment", "Get a consignment's progress"):
        assert routebus("tools", "add", catalog(tmp_path / "c.json", wording), *db, "--replace").code == 0
        assert endpoints() == []
        assert endpoints(*config) == ["track", "prices"]
    assert routebus("plan", "consignment progress", *db, *config, "--json").json["calls"]


@pytest.mark.parametrize("phrase", ["am I broke", "残高を教えて", "who am I"])
def test_a_taught_phrase_routes_in_any_script_and_even_if_it_is_all_small_words(phrase):
    assert routed(planner().plan(phrase)) is None
    taught = planner(routes={"bank.get_balance": {"examples": [phrase]}})
    assert routed(taught.plan(phrase)) == "bank.get_balance"


def test_teaching_leaves_the_fingerprint_alone():
    query, routes = "get the bank balance", {"bank.*": {"aliases": ["savings"]}}
    plain, taught = planner().plan(query), planner(routes=routes).plan(query)
    assert plain.calls[0].schema_fingerprint == taught.calls[0].schema_fingerprint


def test_an_example_cannot_make_a_read_delete():
    taught = planner(routes={"kitchen.delete_recipe": {"examples": ["show the recipe"]}})
    assert routed(taught.plan("show the recipe")) == "kitchen.list_recipes"
