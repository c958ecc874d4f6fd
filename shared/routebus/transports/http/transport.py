"""Sending a call to an HTTP tool, through any redirects that are safe to follow."""

from urllib.parse import urljoin

import httpx2
from msgspec.structs import replace

from routebus.base.errors import ConfigError
from routebus.catalog.completion import place_of, supplied_places
from routebus.catalog.reach import host_allowed, origin
from routebus.config.tools import ToolConfig
from routebus.transports.call import Call, CallError, Onward, ReadDocument
from routebus.transports.http.answers import read_failure, read_success
from routebus.transports.http.connections import Connections
from routebus.transports.http.credentials import Credentials, Proof
from routebus.transports.http.destination import Destination
from routebus.transports.http.request import RequestDraft, draft_request
from routebus.transports.http.styles import escape
from routebus.transports.outcome import Outcome
from routebus.transports.secrecy import Secrets

MAX_REDIRECTS = 5


def _request(draft: RequestDraft) -> httpx2.Request:
    headers = dict(draft.headers)
    if draft.cookies:
        cookies = [f"{name}={value}" for name, value in draft.cookies]
        headers["cookie"] = "; ".join([headers["cookie"], *cookies] if "cookie" in headers else cookies)
    url = draft.url
    if draft.query:
        url += ("&" if "?" in url else "?") + "&".join(f"{name}={value}" for name, value in draft.query)
    encoded = [(name.title().encode(), value.encode()) for name, value in headers.items()]
    return httpx2.Request(draft.method, url, headers=encoded, content=draft.body)


def _go_onward(draft: RequestDraft, onward: Onward) -> None:
    if onward.path:
        draft.url = draft.url.rstrip("/") + onward.path
    own = {name for name, _ in draft.query}
    draft.query += [(escape(name), escape(value)) for name, value in onward.query if escape(name) not in own]


def _with_headers(outcome: Outcome, response: httpx2.Response, url: str) -> Outcome:
    headers = {name: value for name, value in response.headers.items() if "cookie" not in name}
    return replace(outcome, headers=headers, url=url)


class HttpTransport:
    def __init__(
        self,
        config: ToolConfig | None,
        allowed_hosts: list[str],
        secrets: Secrets,
        read_document: ReadDocument,
    ) -> None:
        self._allowed_hosts, self._secrets = allowed_hosts, secrets
        self._destination = Destination(config, allowed_hosts, read_document)
        self._connections, self._supplied = Connections(config), supplied_places(config)
        self._credentials = Credentials(config, self._connections, secrets) if config else None

    async def send(self, call: Call) -> Outcome:
        route = call.route
        for parameter in route.declared.values():
            if parameter.supplied and parameter.required and place_of(parameter) not in self._supplied:
                raise ConfigError(
                    f"[tools.{route.tool.key}] no longer sets {parameter.name}; set it, or sync the tool"
                )
        draft = draft_request(route, call.arguments, await self._destination.of(route))
        if call.onward:
            _go_onward(draft, call.onward)
        outcome = await self._send(call, draft)
        return replace(outcome, warnings=[*draft.warnings, *outcome.warnings])

    async def _send(self, call: Call, draft: RequestDraft) -> Outcome:
        route, proof = call.route, Proof()
        if self._credentials:
            proof = await self._credentials.prove(self._credentials.schemes_for(route))
            proof.refuse_overrides(draft, route)
        try:
            return await self._follow(call, draft, proof)
        except CallError as error:
            refused = error.problem.status == httpx2.codes.UNAUTHORIZED
            if not (refused and self._credentials and self._credentials.reject(proof) and call.read_only):
                raise
        proof = await self._credentials.prove(self._credentials.schemes_for(route))
        return await self._follow(call, draft, proof)

    async def _follow(self, call: Call, draft: RequestDraft, proof: Proof) -> Outcome:
        asked = draft.url
        for _ in range(MAX_REDIRECTS + 1):
            async with self._connections.exchange(_request(proof.onto(draft)), call) as response:
                if response.is_success:
                    return _with_headers(await read_success(response, call, self._secrets), response, asked)
                if not response.has_redirect_location:
                    anonymous = response.status_code == httpx2.codes.UNAUTHORIZED and proof == Proof()
                    advice = f"; no credentials went with the call, see [tools.{call.route.tool.key}]"
                    raise await read_failure(response, self._secrets, advice if anonymous else "")
            status, location = response.status_code, response.headers["location"]
            if not call.read_only:
                return _with_headers(_redirected_write(status, location), response, asked)
            moved = self._redirected(draft, status, location)
            if origin(moved.url) != origin(draft.url):
                proof = Proof()
            draft = moved
        message = f"the tool redirected more than {MAX_REDIRECTS} times"
        raise CallError("redirect_refused", message, status=status, answered=True)

    def _redirected(self, draft: RequestDraft, status: int, location: str) -> RequestDraft:
        def refused(reason: str) -> CallError:
            message = f"the tool's redirect was not followed: {reason}"
            return CallError("redirect_refused", message, status=status, answered=True)

        try:
            url = urljoin(draft.url, location).partition("#")[0]
        except ValueError:
            url = ""
        if (target := origin(url)) is None:
            raise refused("its Location is not a plain HTTP URL")
        same_request = status in (307, 308) or draft.method in ("GET", "HEAD")
        method, body = (draft.method, draft.body) if same_request else ("GET", None)
        headers = {k: v for k, v in draft.headers.items() if body is not None or k != "content-type"}
        if target == origin(draft.url):
            return RequestDraft(method, url, [], headers, draft.cookies, body)
        if not host_allowed(url, self._allowed_hosts):
            raise refused(f"{target[1]}:{target[2]} is not in allowed_hosts")
        if method not in ("GET", "HEAD") or body:
            raise refused("it would send the request's body to another origin")
        if self._secrets.scrub(url) != url:
            raise refused("it would carry a credential to another origin")
        return RequestDraft(method, url, headers={"accept": draft.headers["accept"]})

    async def aclose(self) -> None:
        self._destination.close()
        await self._connections.aclose()


def _redirected_write(status: int, location: str) -> Outcome:
    if status == httpx2.codes.SEE_OTHER:
        warning = "the tool answered 303 See Other; its result is at `location`, which was not fetched"
        return Outcome("ok", {"location": location}, warnings=[warning])
    raise CallError(
        "redirect_refused",
        f"the tool answered {status} with a redirect, and a write is never sent twice; check its base_url",
        status=status,
        body={"location": location},
        answered=status != httpx2.codes.FOUND,  # a 302 may follow success, or ask for a login
    )
