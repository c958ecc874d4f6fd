"""Structured answers from any server that speaks OpenAI's chat completions API."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

import msgspec

from routebus.base.errors import BusyError, ConfigError, DeadlineError, ModelAnalysisError, UnavailableError
from routebus.config.backends import server_url
from routebus.models.sync_or_async import Clients

MAX_TOKENS = 1_024


class _Said(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Said
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]


class OpenAIChat:
    """`url` is the API's base, such as `https://HOST/v1`. Errors quote no body: it can echo the key."""

    def __init__(self, model: str, url: str, timeout: float = 30, *, api_key: str | None = None) -> None:
        self.model, self.url, self.timeout = model, server_url(url), timeout
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._tuning: dict[str, int] = {"temperature": 0, "max_tokens": MAX_TOKENS}
        self._clients = Clients(self._client, async_mode=True)

    async def json(self, messages: Sequence[Mapping[str, str]], schema: Mapping[str, Any]) -> Any:
        import httpx2

        form = {"type": "json_schema", "json_schema": {"name": "analysis", "schema": schema}}
        body = {"model": self.model, "messages": list(messages), "response_format": form}
        try:
            async with asyncio.timeout(self.timeout):
                response = await self._post(body)
                if response.status_code == 400 and any(option in response.text for option in self._tuning):
                    # Reasoning models refuse both options, and spend tokens before they answer.
                    self._tuning = {"max_completion_tokens": 8 * MAX_TOKENS}
                    response = await self._post(body)
        except (httpx2.TimeoutException, TimeoutError) as error:
            raise DeadlineError(f"{self.url} did not answer in {self.timeout:g} s") from error
        except httpx2.HTTPError as error:
            raise UnavailableError(f"cannot reach {self.url} ({type(error).__name__})") from None
        self._check(response.status_code)
        return _answer(response.content)

    async def aclose(self) -> None:
        await self._clients.aclose()

    async def _post(self, body: dict[str, Any]) -> Any:
        return await self._clients.use(
            lambda client: client.post("/chat/completions", json=body | self._tuning)
        )

    def _client(self) -> Any:
        import httpx2

        local = urlsplit(self.url).hostname in ("127.0.0.1", "localhost", "::1")
        return httpx2.AsyncClient(
            base_url=self.url, headers=self._headers, timeout=self.timeout, trust_env=not local
        )

    def _check(self, status: int) -> None:
        if status in (401, 403):
            raise ConfigError(f"{self.url} refused the credentials ({status}); check [analyzer] api_key")
        if status == 404:
            raise ConfigError(f"{self.url} has no model {self.model!r}, or the URL lacks its /v1")
        if status in (429, 503):
            raise BusyError(f"{self.url} is busy or rate-limited ({status})")
        if status != 200:
            raise UnavailableError(f"{self.url} answered {status}")


def _answer(content: bytes) -> Any:
    try:
        choice = msgspec.json.decode(content, type=_Completion).choices[0]
        if choice.finish_reason == "length":
            raise ModelAnalysisError("the model reached its output limit before it finished the answer")
        if not choice.message.content:
            raise ModelAnalysisError("the model declined to answer")
        return msgspec.json.decode(choice.message.content)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, IndexError) as error:
        raise ModelAnalysisError("the model's answer is not the JSON that was asked for") from error
