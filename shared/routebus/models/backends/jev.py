"""TypeSafe's Jev, or any System One server, as a backend."""

from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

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
from routebus.models.backends.choices import questions_for, result_for, state_for
from routebus.models.backends.protocol import within
from routebus.models.sync_or_async import Clients, then
from routebus_contracts.decisions import DecisionRequest, DecisionResult

MAX_OPTIONS = 254  # the service takes 255, and one is "none of these"


class JevDecisionBackend:
    """What is left unset comes from TYPESAFE_API_KEY, TYPESAFE_BASE_URL and TYPESAFE_DEFAULT_MODEL."""

    def __init__(
        self,
        *,
        min_confidence: float = 0.0,
        model: str | None = None,
        api_key: str | None = None,
        base_url: str | None = None,
        timeout: float = 10,
        async_mode: bool = False,
    ) -> None:
        self.min_confidence = within("min_confidence", min_confidence, 0, 1)
        self._timeout = timeout
        settings = {"model": model, "api_key": api_key, "timeout": timeout}
        settings["base_url"] = None if base_url is None else server_url(base_url)
        self._clients = Clients(partial(_client, async_mode, **settings), async_mode)

    def decide(self, request: DecisionRequest) -> DecisionResult | Awaitable[DecisionResult]:
        if len(request.options) > MAX_OPTIONS:
            raise TooLargeError(f"Jev takes at most {MAX_OPTIONS} options; lower max_options")
        state, questions = state_for(request), questions_for(request)
        return then(
            lambda: self._clients.use(lambda client: client.system_one(state, questions)),
            lambda got: result_for(request, questions, got.choices, self.min_confidence, model=got.model),
            _translated,
            self._timeout,
        )

    def load(self) -> Awaitable[None] | None:
        """Build the client, which shows that the SDK and a key are there. Nothing is sent."""
        return self._clients.prepare()

    async def aclose(self) -> None:
        await self._clients.aclose()


def _sdk() -> Any:
    try:
        import typesafe_sdk
    except ImportError as error:
        raise ConfigError("the Jev backend needs its SDK: pip install 'routebus[jev]'") from error
    return typesafe_sdk


def _client(async_mode: bool, **settings: object) -> Any:
    sdk = _sdk()
    kind = sdk.AsyncTypeSafeClient if async_mode else sdk.TypeSafeClient
    try:
        # The SDK's retries would outlast the timeout, and laya-serve cannot read a compressed body.
        return kind(retry=sdk.RetryPolicy(max_retries=0), compression=False, **settings)
    except sdk.TypeSafeError as error:
        raise ConfigError("Jev needs a valid API key: set api_key or TYPESAFE_API_KEY") from error


@contextmanager
def _translated() -> Iterator[None]:
    """A response's body is never quoted: it may repeat the key."""
    sdk = _sdk()
    try:
        yield
    except (sdk.TypeSafeAPITimeoutError, TimeoutError) as error:
        raise DeadlineError("Jev did not answer in time") from error
    except sdk.TypeSafeAPIResponseValidationError as error:
        raise InvalidDecisionError("Jev's answer is malformed") from error
    except sdk.TypeSafeAPIError as error:
        raise _refusal(error.status) from error
    except sdk.TypeSafeError as error:
        raise UnavailableError(f"cannot reach Jev ({type(error).__name__}); check its base URL") from error


def _refusal(status: int) -> RoutebusError:
    if status in (401, 403):
        return ConfigError(f"Jev refused the API key ({status}); check api_key or TYPESAFE_API_KEY")
    if status == 413:
        return TooLargeError("the decision is too large for Jev; lower max_options or shorten the request")
    if status in (429, 503):
        return BusyError(f"Jev is busy ({status})")
    return UnavailableError(f"Jev answered {status}")
