"""Structured answers from an Ollama server, over its native HTTP API."""

import json
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from routebus.base.errors import (
    BusyError,
    ConfigError,
    DeadlineError,
    InvalidDecisionError,
    TooLargeError,
    UnavailableError,
)
from routebus.config.backends import server_url
from routebus.models.sync_or_async import Clients, settled, then

DEFAULT_URL = "http://127.0.0.1:11434"
T = TypeVar("T")

_CONTROL_TOKEN_START = re.compile(r"<|\[(?=/?[A-Z][A-Z_]{2,}\])")


def prompt_json(value: object) -> str:
    """JSON in which no text can spell a chat template's control token, such as `<|im_end|>` or `[INST]`."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return _CONTROL_TOKEN_START.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class _Said(msgspec.Struct):
    content: str = ""


class _Reply(msgspec.Struct):
    message: _Said
    done_reason: str = ""


class OllamaChat:
    """Nothing is retried: an invalid schema is a 500 too, and the caller has a deadline."""

    def __init__(
        self,
        model: str,
        url: str = DEFAULT_URL,
        timeout: float = 30,
        *,
        max_tokens: int = 512,
        context_tokens: int | None = None,
        keep_alive: str | int | None = None,
        api_key: str | None = None,
        async_mode: bool = True,
    ) -> None:
        if not model.strip():
            raise ConfigError("name an Ollama model; `ollama list` shows those installed")
        self.model, self.url, self.timeout = model, server_url(url), timeout
        self._max_tokens, self._async_mode = max_tokens, async_mode
        # The same on every request: another num_ctx reloads the model, and no keep_alive resets it.
        self._options = {"temperature": 0} | ({"num_ctx": context_tokens} if context_tokens else {})
        self._keep_alive = {} if keep_alive is None else {"keep_alive": keep_alive}
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._clients = Clients(self._client, async_mode)

    async def json(self, messages: Sequence[Mapping[str, str]], schema: Mapping[str, Any]) -> Any:
        """The model's answer, parsed. The caller validates it: Ollama enforces only part of a schema."""
        return await settled(self.ask(messages, schema, lambda answer: answer))

    def ask(
        self,
        messages: Sequence[Mapping[str, str]],
        schema: Mapping[str, Any],
        finish: Callable[[Any], T],
        max_tokens: int | None = None,
    ) -> T | Awaitable[T]:
        body = {
            "messages": list(messages),
            "format": schema,
            "think": False,
            "truncate": False,  # or a long prompt silently loses its start, where the rules are
            "options": self._options | {"num_predict": max_tokens or self._max_tokens},
        }
        return self._post(body, lambda reply: finish(_answer(reply)), self.timeout)

    def load(self) -> Awaitable[None] | None:
        """Have the server load the model, which also shows that both exist."""
        return self._post({"messages": [], "options": self._options}, lambda _: None, max(self.timeout, 300))

    async def aclose(self) -> None:
        await self._clients.aclose()

    def _client(self) -> Any:
        import httpx2

        local = urlsplit(self.url).hostname in ("127.0.0.1", "localhost", "::1")
        kind = httpx2.AsyncClient if self._async_mode else httpx2.Client
        return kind(base_url=self.url, headers=self._headers, trust_env=not local)

    def _post(self, body: dict[str, Any], finish: Callable[[bytes], T], timeout: float) -> T | Awaitable[T]:
        body = {"model": self.model, "stream": False, **self._keep_alive, **body}
        return then(
            lambda: self._clients.use(lambda client: client.post("/api/chat", json=body, timeout=timeout)),
            lambda response: finish(self._content(response)),
            self._translated,
            timeout,
        )

    @contextmanager
    def _translated(self) -> Iterator[None]:
        import httpx2

        try:
            yield
        except (httpx2.TimeoutException, TimeoutError) as error:
            raise DeadlineError(f"Ollama at {self.url} did not answer in time") from error
        except httpx2.HTTPError as error:
            raise UnavailableError(
                f"cannot reach Ollama at {self.url} ({type(error).__name__}); start it with `ollama serve`"
            ) from error

    def _content(self, response: Any) -> bytes:
        status = response.status_code
        if status == 200:
            return bytes(response.content)
        if status in (401, 403):  # such a body may quote the key
            raise ConfigError(f"Ollama at {self.url} refused the credentials ({status}); check api_key")
        said = response.text[:300]
        if status == 404:
            raise ConfigError(f"{self.url} has no model {self.model!r}; run `ollama pull {self.model}`")
        if status in (429, 503):
            raise BusyError(f"Ollama at {self.url} is busy")
        if status == 400 and "context" in said:
            raise TooLargeError("the prompt exceeds the model's context; offer less, or raise context_tokens")
        raise UnavailableError(f"Ollama at {self.url} answered {status}: {said}")


def _answer(content: bytes) -> Any:
    try:
        reply = msgspec.json.decode(content, type=_Reply)
        if reply.done_reason == "length":
            raise InvalidDecisionError("the model reached its output limit before it finished the answer")
        return msgspec.json.decode(reply.message.content)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidDecisionError(f"Ollama's answer is not the JSON that was asked for: {error}") from error
