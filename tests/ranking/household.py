"""A small catalog, and the real encoders."""

from functools import cache

from routebus import InMemoryRegistry, SchemaPlanner, ToolSpec
from routebus.base.errors import UnavailableError
from routebus.config.planning import PlanningSettings
from routebus.models.encoders.load import load_encoder
from tests.planning.catalog import endpoint
from tests.support import needs

ENGLISH = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@cache
def loaded(model):
    needs.module("onnxruntime")
    try:
        return load_encoder(model)
    except UnavailableError as error:
        needs.missing(str(error))


def tool(name, **descriptions):
    endpoints = [
        endpoint(key, text, read_only=key.startswith(("get", "list"))) for key, text in descriptions.items()
    ]
    return ToolSpec(name=name, endpoints=endpoints)


def tools():
    return [
        tool("sky", get_forecast="Get the weather forecast for a city"),
        tool("bank", get_balance="Get the balance of a bank account", send_money="Send money to a payee"),
        tool("post", get_shipment="Track the delivery of a shipment"),
        tool("kitchen", list_recipes="List recipes by ingredient", delete_recipe="Delete a recipe"),
    ]


def planner(specs=None, routes=None, **retrieval):
    registry = InMemoryRegistry()
    registry.update_many(specs or tools())
    return SchemaPlanner(registry, settings=PlanningSettings(planner=retrieval, routes=routes or {}))


def routed(plan):
    return plan.calls[0].route if plan.calls else None
