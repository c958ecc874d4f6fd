"""Calling the Python functions that the configuration or the program names."""

import asyncio
import contextvars
import functools
import inspect
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import pydantic_core
from pydantic import TypeAdapter, ValidationError

from routebus.config.tools import ToolConfig, load_functions
from routebus.transports.binary import data_url, to_binary
from routebus.transports.call import (
    MAX_RESPONSE_BYTES,
    ArgumentError,
    Call,
    CallError,
    ResponseTooLargeError,
    describe,
    tells_of_no_answer,
)
from routebus.transports.outcome import Outcome
from routebus_contracts.jsontext import to_json

Function = Callable[..., Any]


def _converter(function: Function) -> TypeAdapter[dict[str, Any]]:
    """Validates as a call of `function` would, but hands the arguments back instead of running it."""

    @functools.wraps(function)
    def capture(**named: Any) -> dict[str, Any]:
        return named

    return TypeAdapter(capture)  # type: ignore[arg-type]


def _convert(converter: TypeAdapter[dict[str, Any]], arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        named = converter.validate_json(to_json(arguments))
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise ArgumentError(".".join(map(str, first["loc"])), first["msg"]) from None
    for name, value in named.items():
        if isinstance(value, bytes) and name in arguments:
            named[name] = to_binary(name, arguments[name]).content
    return named


def _run(function: Function, named: dict[str, Any]) -> Any:
    result = function(**named)
    return list(result) if inspect.isgenerator(result) else result


def _as_json(result: Any) -> Outcome:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else msgspec.to_builtins(value)

    if isinstance(result, bytes | bytearray):
        result = data_url(bytes(result))
    try:
        encoded = pydantic_core.to_json(result, bytes_mode="base64", inf_nan_mode="null", fallback=plain)
    except (ValueError, TypeError):
        message = f"the function returned a {type(result).__name__}, which cannot be made JSON"
        raise CallError("bad_response", message, answered=True) from None
    if len(encoded) > MAX_RESPONSE_BYTES:
        raise ResponseTooLargeError
    return Outcome("ok", msgspec.json.decode(encoded), size=len(encoded))


class PythonTransport:
    def __init__(self, functions: Sequence[Function] | None, config: ToolConfig) -> None:
        self._given, self._references = functions, config.python or []
        self._functions: dict[str, Function] | None = None
        self._converters: dict[str, TypeAdapter[dict[str, Any]]] = {}
        self._threads = asyncio.Semaphore(config.connections)

    async def send(self, call: Call) -> Outcome:
        name = call.route.endpoint.name
        if (function := (await self._by_name()).get(name)) is None:
            raise CallError("not_callable", f"{call.route.id} is not among the tool's configured functions")
        if name not in self._converters:
            self._converters[name] = _converter(function)
        named = _convert(self._converters[name], call.arguments)
        try:
            if inspect.iscoroutinefunction(function):
                call.sent = True
                result = function(**named)
            else:
                result = await self._in_thread(call, lambda: _run(function, named))
            if inspect.isasyncgen(result):
                result = [item async for item in result]
            elif inspect.isawaitable(result):
                result = await result
        except CallError:
            raise
        except (Exception, SystemExit) as error:
            raise _raised(error) from None
        call.succeeded = True
        return _as_json(result)

    async def _by_name(self) -> dict[str, Function]:
        if self._functions is None:
            found = self._given or await asyncio.to_thread(load_functions, self._references)
            self._functions = {function.__name__: function for function in found}
        return self._functions

    async def _in_thread(self, call: Call, work: Callable[[], Any]) -> Any:
        """A thread cannot be stopped: one that overruns keeps its place, and does not hold up an exit."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[tuple[Any, CallError | None]] = loop.create_future()

        def finish(answer: tuple[Any, CallError | None]) -> None:
            self._threads.release()
            if not future.done():
                future.set_result(answer)

        def run() -> None:
            try:
                answer: tuple[Any, CallError | None] = work(), None
            except BaseException as error:
                answer = None, _raised(error)
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(finish, answer)

        await self._threads.acquire()
        call.sent = True
        threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
        result, error = await future
        if error:
            raise error
        return result

    async def aclose(self) -> None:
        """Nothing is held open."""


def _raised(error: BaseException) -> CallError:
    said = describe(error)
    return CallError("tool_error", f"the function raised {said}", answered=not tells_of_no_answer(said))
