"""The few routes that suit a request, as tool definitions."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import msgspec

from routebus.base.errors import ConfigError, InputError, NotFoundError
from routebus.client import Client
from routebus.integrations.names import portable_schema, real_arguments, tool_name
from routebus.integrations.reports import outcome
from routebus_contracts import codec
from routebus_contracts.base import Json, new_id
from routebus_contracts.discovery import RouteCard
from routebus_contracts.executions import Execution
from routebus_contracts.jsontext import from_json
from routebus_contracts.plans import ExecutionPlan, ToolCall

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


async def cards_of(client: Client, routes: Sequence[str]) -> list[RouteCard]:
    """In the order given, less any that the caller cannot see."""
    if not routes:
        return []
    found = {card.route: card for card in (await client.tools(routes, schemas=True)).routes}
    return [found[route] for route in routes if route in found]


class Shortlist:
    """Made by `await Shortlist.find(client, query)`. `plan` says how sure the router was."""

    def __init__(self, client: Client, plan: ExecutionPlan, cards: Sequence[RouteCard]) -> None:
        self.plan = plan
        self._client = client
        self._cards = {tool_name(card.route): card for card in cards}

    @classmethod
    async def find(cls, client: Client, query: str, *, top_k: int = 5, only: Sequence[str] = ()) -> Self:
        plan = await client.plan(query, top_k=top_k, only=only, search=True)
        return cls(client, plan, await cards_of(client, [candidate.route for candidate in plan.candidates]))

    @property
    def routes(self) -> dict[str, str]:
        """Each tool's name to its route, best first."""
        return {name: card.route for name, card in self._cards.items()}

    def openai(self) -> list[Json]:
        """`tools` for OpenAI's Chat Completions API."""
        return [{"type": "function", "function": tool} for tool in self._definitions("parameters")]

    def anthropic(self) -> list[Json]:
        """`tools` for Anthropic's Messages API."""
        return self._definitions("input_schema")

    def langchain(self) -> list["BaseTool"]:
        """Async LangChain tools that go through `call`."""
        try:
            from routebus.integrations.langchain import RouteTool
        except ModuleNotFoundError:
            raise ConfigError("LangChain tools need `pip install 'routebus[langchain]'`") from None
        return [RouteTool(**tool, send=self.call) for tool in self._definitions("args_schema")]

    async def call(
        self, name: str, arguments: Mapping[str, Any] | str, *, idempotency_key: str | None = None
    ) -> Json:
        """Run a model's tool call under policy. Whatever happens, the answer is one for the model to read."""
        return await outcome(self._execute(name, arguments, idempotency_key))

    def _definitions(self, schema_key: str) -> list[Json]:
        return [
            {
                "name": name,
                "description": card.description or card.route,
                schema_key: portable_schema(card.input_schema or {}),
            }
            for name, card in self._cards.items()
        ]

    async def _execute(self, name: str, arguments: Mapping[str, Any] | str, key: str | None) -> Execution:
        if not (card := self._cards.get(name)):
            raise NotFoundError(f"there is no tool {name[:100]}; the tools are {', '.join(self._cards)}")
        try:
            given = from_json(arguments or "{}", Json) if isinstance(arguments, str) else arguments
            codec.check_json(given := dict(given))
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"the arguments must be a JSON object: {error}") from None
        call = ToolCall(
            tool=card.tool,
            endpoint=card.route.removeprefix(f"{card.tool}."),
            schema_fingerprint=card.schema_fingerprint,
            arguments=real_arguments(card.input_schema or {}, given),
        )
        # What the router's own call left unplaced says nothing of the model's.
        # Without a key of its own, a second call like the first would get the first one's result.
        plan = self.plan.model_copy(update={"calls": [call], "unplaced": []})
        return await self._client.execute(plan, idempotency_key=key or new_id("request"))
