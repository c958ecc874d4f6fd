"""Structured answers from a chat server: one client, which speaks Ollama's API or OpenAI's."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, ClassVar, TypeVar
from urllib.parse import urlsplit

import msgspec

from routebus.base.errors import (
    BusyError,
    ConfigError,
    DeadlineError,
    InvalidDecisionError,
    RoutebusError,
    TooLargeError,
    UnavailableError,
)
from routebus.config.backends import server_url
from routebus.models.sync_or_async import Clients, settled, then
from routebus.transports.secrecy import REDACTED

DEFAULT_URL = "http://127.0.0.1:11434"
T = TypeVar("T")
Messages = Sequence[Mapping[str, str]]

_SHOWN_CHARACTERS = 400
_CONTROL_TOKEN_START = re.compile(r"<|\[(?=/?[A-Z][A-Z_]{2,}\])")


def prompt_json(value: object) -> str:
    """JSON in which no text can spell a chat template's control token, such as `<|im_end|>` or `[INST]`."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return _CONTROL_TOKEN_START.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class Chat(ABC):
    """A fault is not retried, since the caller has a deadline. An error quotes the server, less the key."""

    _PATH: ClassVar[str]
    _IF_DOWN: ClassVar[str] = ""
    _IF_NO_MODEL: ClassVar[str]

    def __init__(
        self, model: str, url: str, timeout: float, api_key: str | None, async_mode: bool = True
    ) -> None:
        self.model, self.url, self.timeout = model, server_url(url), timeout
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._async_mode, self._key = async_mode, api_key
        self._clients = Clients(self._client, async_mode)

    @abstractmethod
    async def json(self, messages: Messages, schema: Mapping[str, Any]) -> Any:
        """The model's answer, parsed. The caller validates it: servers enforce only part of a schema."""

    async def aclose(self) -> None:
        await self._clients.aclose()

    def _client(self) -> Any:
        import httpx2

        local = urlsplit(self.url).hostname in ("127.0.0.1", "localhost", "::1")
        kind = httpx2.AsyncClient if self._async_mode else httpx2.Client
        return kind(base_url=self.url, headers=self._headers, trust_env=not local)

    def _post(self, body: dict[str, Any], finish: Callable[[Any], T], timeout: float) -> T | Awaitable[T]:
        """`finish` is given the response, whatever its status."""
        body = {"model": self.model, **body}
        return then(
            lambda: self._clients.use(lambda client: client.post(self._PATH, json=body, timeout=timeout)),
            finish,
            self._translated,
            timeout,
        )

    @contextmanager
    def _translated(self) -> Iterator[None]:
        import httpx2

        try:
            yield
        except (httpx2.TimeoutException, TimeoutError) as error:
            raise DeadlineError(f"{self.url} did not answer in time") from error
        except httpx2.HTTPError as error:
            raise UnavailableError(
                f"cannot reach {self.url} ({type(error).__name__}){self._IF_DOWN}"
            ) from None

    def _check(self, response: Any) -> None:
        status = response.status_code
        if status == 401 and not self._key:
            raise ConfigError(f"{self.url} refused the credentials (401); it needs an api_key")
        if status in (401, 403):
            raise ConfigError(
                f"{self.url} refused the credentials ({status}); check api_key{self._said(response)}"
            )
        if status == 404:
            advice = self._IF_NO_MODEL.format(model=self.model)
            raise ConfigError(f"{self.url} has no model {self.model!r}{advice}{self._said(response)}")
        if status in (429, 503):
            raise BusyError(f"{self.url} is busy or rate-limited ({status}){self._said(response)}")
        # Some proxies report their provider's failure with 200.
        if status != 200 or re.match(rb'\s*\{\s*"error"\s*:\s*["{]', response.content):
            raise self._fault(response)

    def _fault(self, response: Any) -> RoutebusError:
        return UnavailableError(f"{self.url} answered {response.status_code}{self._said(response)}")

    def _said(self, response: Any) -> str:
        said: Any = response.text
        with suppress(ValueError, RecursionError):
            said = msgspec.json.decode(response.content)
            for key in ("error", "message"):
                said = said.get(key, said) if isinstance(said, dict) else said
        # Providers quote a key whole, or with its middle masked.
        ends = (self._key[:6], self._key[-4:]) if self._key else ()
        words = " ".join(REDACTED if any(end in word for end in ends) else word for word in str(said).split())
        return f"; it said: {words[:_SHOWN_CHARACTERS]}" if words else ""

    def _answer(self, response: Any, reply_in: Callable[[bytes], "_Reply"]) -> Any:
        self._check(response)
        try:
            reply = reply_in(response.content)
            if "length" in (reply.done_reason, reply.finish_reason):
                spent = (
                    "spent its output limit on reasoning"
                    if reply.message.reasoned
                    else "reached its output limit"
                )
                raise InvalidDecisionError(
                    f"the model {spent} before it finished the answer; raise max_tokens"
                )
            if not reply.message.content:
                raise InvalidDecisionError("the model declined to answer")
            return msgspec.json.decode(reply.message.content)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, IndexError) as error:
            raise InvalidDecisionError("the model's answer is not the JSON that was asked for") from error


class _Said(msgspec.Struct):
    content: str | None = None
    thinking: Any = None
    reasoning: Any = None
    reasoning_content: Any = None

    @property
    def reasoned(self) -> bool:
        """Some models reason whatever `think` says. Each server has its own name for that text."""
        return bool(
            self.thinking or self.reasoning or self.reasoning_content or "<think>" in (self.content or "")
        )


class _Reply(msgspec.Struct):
    """Ollama's whole answer, or one of OpenAI's choices. Each has its own name for why the model stopped."""

    message: _Said
    done_reason: str | None = None
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Reply]


class OllamaChat(Chat):
    """Ollama's own API, which alone can size the context and refuse a prompt that does not fit it."""

    _PATH = "/api/chat"
    _IF_DOWN = "; start it with `ollama serve`"
    _IF_NO_MODEL = "; run `ollama pull {model}`"

    def __init__(
        self,
        model: str,
        url: str = DEFAULT_URL,
        timeout: float = 30,
        *,
        max_tokens: int | None = None,
        context_tokens: int | None = None,
        keep_alive: str | int | None = None,
        api_key: str | None = None,
        async_mode: bool = True,
    ) -> None:
        if not model.strip():
            raise ConfigError("name an Ollama model; `ollama list` shows those installed")
        super().__init__(model, url, timeout, api_key, async_mode)
        self._max_tokens = max_tokens
        # The same on every request: another num_ctx reloads the model, and no keep_alive resets it.
        self._options = {"temperature": 0} | ({"num_ctx": context_tokens} if context_tokens else {})
        self._always = {"stream": False, **({} if keep_alive is None else {"keep_alive": keep_alive})}

    async def json(self, messages: Messages, schema: Mapping[str, Any]) -> Any:
        return await settled(self.ask(messages, schema, lambda answer: answer))

    def ask(
        self,
        messages: Messages,
        schema: Mapping[str, Any],
        finish: Callable[[Any], T],
        needed: int = 512,
    ) -> T | Awaitable[T]:
        """`needed` is the answer's budget in tokens, unless `max_tokens` was set."""
        body = {
            **self._always,
            "messages": list(messages),
            "format": schema,
            "think": False,
            "truncate": False,  # or a long prompt silently loses its start, where the rules are
            "options": self._options | {"num_predict": self._max_tokens or needed},
        }
        reply_in = msgspec.json.Decoder(_Reply).decode
        return self._post(body, lambda response: finish(self._answer(response, reply_in)), self.timeout)

    def load(self) -> Awaitable[None] | None:
        """Have the server load the model, which also shows that both exist."""
        body: dict[str, Any] = {**self._always, "messages": [], "options": self._options}
        return self._post(body, self._check, max(self.timeout, 300))

    def _fault(self, response: Any) -> RoutebusError:
        # Ollama has no error codes. The text only chooses the advice, and changes no later request.
        if response.status_code == 400 and "context" in (said := self._said(response)):
            return TooLargeError(
                f"the prompt exceeds the model's context; offer less, or raise context_tokens{said}"
            )
        return super()._fault(response)


class OpenAIChat(Chat):
    """Any server with OpenAI's chat completions API. `url` is the API's base, such as `https://HOST/v1`."""

    _PATH = "/chat/completions"
    _IF_NO_MODEL = ", or the URL lacks its /v1"

    def __init__(
        self,
        model: str,
        url: str,
        timeout: float = 30,
        *,
        api_key: str | None = None,
        reasoning: bool = False,
        max_tokens: int | None = None,
    ) -> None:
        super().__init__(model, url, timeout, api_key)
        # OpenAI's reasoning models refuse both plain options, and spend tokens before they answer.
        self._tuning = (
            {"max_completion_tokens": max_tokens or 8_192}
            if reasoning
            else {"temperature": 0, "max_tokens": max_tokens or 1_024}
        )

    async def json(self, messages: Messages, schema: Mapping[str, Any]) -> Any:
        form = {"type": "json_schema", "json_schema": {"name": "analysis", "schema": schema}}
        body: dict[str, Any] = {"messages": list(messages), "response_format": form, **self._tuning}
        response = await settled(self._post(body, lambda response: response, self.timeout))
        return self._answer(response, lambda data: msgspec.json.decode(data, type=_Completion).choices[0])

    def _fault(self, response: Any) -> RoutebusError:
        fault = super()._fault(response)
        if response.status_code == 400 and "max_tokens" in self._tuning:
            return UnavailableError(f"{fault} (a reasoning model may need reasoning = true in [analyzer])")
        return fault
