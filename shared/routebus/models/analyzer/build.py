"""The analyzer that an `[analyzer]` section describes."""

from routebus.base.errors import ConfigError
from routebus.config.backends import AnalyzerConfig
from routebus.config.secrets import reveal
from routebus.models.analyzer.model import ModelQueryAnalyzer
from routebus.models.analyzer.prompt import CONTEXT_TOKENS, Chat, ChatModel
from routebus.models.chat.ollama import DEFAULT_URL, OllamaChat
from routebus.models.chat.openai import OpenAIChat
from routebus.reading.keyword import Encoder, KeywordAnalyzer


def build_analyzer(
    config: AnalyzerConfig, encoder: Encoder | None = None
) -> KeywordAnalyzer | ModelQueryAnalyzer:
    if config.kind == "keyword":
        return KeywordAnalyzer(encoder)
    return ModelQueryAnalyzer(ChatModel(_chat(config)), shortlist=config.shortlist, encoder=encoder)


def _chat(config: AnalyzerConfig) -> Chat:
    if not config.model:
        raise ConfigError(f'[analyzer] kind = "{config.kind}" needs model = "NAME"')
    key = reveal(config.api_key) if config.api_key else None
    if config.kind == "ollama":
        url = config.url or DEFAULT_URL
        return OllamaChat(config.model, url, config.timeout, context_tokens=CONTEXT_TOKENS, api_key=key)
    if not config.url:
        raise ConfigError('[analyzer] kind = "openai" needs url = "https://HOST/v1"')
    return OpenAIChat(config.model, config.url, config.timeout, api_key=key)
