"""The analyzer that an `[analyzer]` section describes, and the prompt that its chat model is given."""

from typing import Any

from routebus.base.errors import ConfigError
from routebus.catalog.cards import clip
from routebus.config.backends import AnalyzerConfig
from routebus.config.secrets import reveal
from routebus.models.analyzer.model import ModelQueryAnalyzer
from routebus.models.chat import DEFAULT_URL, Chat, OllamaChat, OpenAIChat, prompt_json
from routebus.reading.analyzer import Encoder
from routebus_contracts.base import Json

# About 4,000 tokens, which leaves half of the context for the rules, the request and the answer.
MAX_CATALOG_CHARS = 12_000
CONTEXT_TOKENS = 8_192

# (characters of each description, optional arguments, output fields), from the fullest form to the barest.
_DETAIL = ((240, 40, 40), (120, 20, 20), (60, 10, 10), (40, 4, 0), (20, 0, 0))
_TYPES = ("string", "integer", "number", "boolean", "array", "object")


class ChatModel:
    """Fits the brief to a small context, and asks only for what a model can read off a request."""

    def __init__(self, chat: Chat) -> None:
        self.chat = chat

    async def __call__(self, brief: Json) -> Any:
        for detail in _DETAIL:
            catalog = [_entry(card, brief["supplied_arguments"], *detail) for card in brief["catalog"]]
            if len(prompt_json(catalog)) <= MAX_CATALOG_CHARS:
                break
        shape = '{"preferred_endpoints": [route], "arguments": {name: value}, "fields": [name]}'
        system = "\n".join([brief["task"], *brief["rules"], f"response_schema: {shape}"])
        data = {"catalog": catalog} | {
            key: brief[key] for key in ("supplied_arguments", "max_calls", "query")
        }
        messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt_json(data)}]
        return await self.chat.json(messages, _schema(brief["response_schema"], catalog))

    async def aclose(self) -> None:
        await self.chat.aclose()


def _entry(card: Json, supplied: list[str], chars: int, optional: int, fields: int) -> Json:
    schema = card["input_schema"] or {}
    required = schema.get("required", [])
    open_ = [(name, value) for name, value in schema.get("properties", {}).items() if name not in supplied]
    return {
        "route": card["route"],
        "description": clip(card["description"], chars * 2),
        "arguments": {
            name: _outline(value)
            | ({"description": clip(value["description"], chars)} if "description" in value else {})
            | ({"required": True} if name in required else {})
            for name, value in open_[: len(required) + optional]
        },
        "output_fields": card["output_fields"][:fields],
    }


def _outline(schema: Json) -> Json:
    """Type and choices only: providers refuse much else of JSON Schema, and the planner checks the rest."""
    branches = [branch for branch in schema.get("anyOf", ()) if branch.get("type") != "null"]
    schema = branches[0] if len(branches) == 1 else schema
    outline = {"type": schema["type"]} if schema.get("type") in _TYPES else {}
    if 0 < len(schema.get("enum", ())) <= 30:
        outline["enum"] = schema["enum"]
    if schema.get("type") == "array":
        outline["items"] = _outline(schema.get("items", {}))
    return outline


def _schema(general: Json, catalog: list[Json]) -> Json:
    forms: dict[str, list[Json]] = {}
    for entry in catalog:
        for name, argument in entry["arguments"].items():
            if (form := _outline(argument)) not in forms.setdefault(name, []):
                forms[name].append(form)
    arguments = {name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in forms.items()}
    return general | {
        "properties": {
            "preferred_endpoints": general["properties"]["preferred_endpoints"],
            "arguments": {"type": "object", "properties": arguments, "additionalProperties": False},
            "fields": general["properties"]["fields"],
        }
    }


def build_analyzer(config: AnalyzerConfig, encoder: Encoder | None = None) -> ModelQueryAnalyzer | None:
    """None when requests are to be read with no language model."""
    if config.kind == "keyword":
        return None
    return ModelQueryAnalyzer(ChatModel(_chat(config)), shortlist=config.shortlist, encoder=encoder)


def _chat(config: AnalyzerConfig) -> Chat:
    if not config.model:
        raise ConfigError(f'[analyzer] kind = "{config.kind}" needs model = "NAME"')
    key = reveal(config.api_key) if config.api_key else None
    if config.kind == "ollama":
        url = config.url or DEFAULT_URL
        return OllamaChat(
            config.model,
            url,
            config.timeout,
            max_tokens=config.max_tokens,
            context_tokens=CONTEXT_TOKENS,
            api_key=key,
        )
    if not config.url:
        raise ConfigError('[analyzer] kind = "openai" needs url = "https://HOST/v1"')
    return OpenAIChat(
        config.model,
        config.url,
        config.timeout,
        api_key=key,
        reasoning=config.reasoning,
        max_tokens=config.max_tokens,
    )
