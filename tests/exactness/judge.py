"""Sends seeded, valid requests for every operation of a document, and has other libraries read them back.

python -m tests.exactness.judge [--samples N] [DOCUMENT ...]
"""

import argparse
import asyncio
import base64
import json
import os
import socket
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from unittest import mock
from urllib.parse import urlsplit

import yaml

from routebus import load_tools
from routebus.catalog.routes import Route
from routebus.config.tools import ToolConfig
from routebus.execution.declared import read_document
from routebus.transports.invoker import Invoker
from tests.exactness import parsers
from tests.exactness.values import TEXTS, File, NoValueError, Values
from tests.support import needs
from tests.support.http import HttpServer

METHODS = ("get", "put", "post", "delete", "options", "head", "patch")
_SECRET = "judge:secret"
# OpenAPI says that parameters by these names are ignored.
_IGNORED = {("header", name) for name in ("accept", "content-type", "authorization")}


class _Loader(yaml.CSafeLoader):
    """Dates stay text, as in YAML 1.2."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_scalar)


@dataclass
class Report:
    """`refused`, `wrong` and `untried` give a reason for each operation.

    `supplied` parameters are no arguments. For the optional ones in `valueless`, no value is valid.
    """

    exact: int = 0
    requests: int = 0
    refused: dict = field(default_factory=dict)
    wrong: dict = field(default_factory=dict)
    untried: dict = field(default_factory=dict)
    supplied: set = field(default_factory=set)
    valueless: set = field(default_factory=set)


class RefusedError(Exception):
    pass


@contextmanager
def only_to(server):
    """The other libraries are told to fetch nothing. This stops one that would all the same."""
    own, connect, resolve = urlsplit(server.url), socket.socket.connect, socket.getaddrinfo

    def check(host, port):
        assert (host, port) == (own.hostname, own.port), f"something tried to reach {host}:{port}"

    with (
        mock.patch("socket.socket.connect", lambda it, to: check(*to[:2]) or connect(it, to)),
        mock.patch("socket.getaddrinfo", lambda *to, **more: check(*to[:2]) or resolve(*to, **more)),
    ):
        yield


def documents():
    listed = [*needs.data("catalogs").iterdir(), *needs.data("real-requests").iterdir()]
    return sorted(p for p in listed if p.suffix in (".json", ".yaml") and not p.name.endswith(".tools.json"))


def _with_files(value, convert):
    if isinstance(value, dict):
        return {key: _with_files(item, convert) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_files(item, convert) for item in value]
    return convert if isinstance(value, File) else value


def _same(first, second):
    """To Python, `True` equals `1`."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_same(first[key], second[key]) for key in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_same, first, second))
    return first == second and isinstance(first, bool) == isinstance(second, bool)


class _Operation:
    def __init__(self, judge, route, template, item, raw):
        self.judge, self.route, self.template = judge, route, template
        follow = judge.values.follow
        listed = map(follow, (*item.get("parameters", ()), *raw.get("parameters", ())))
        self.parameters = {
            (p["in"], p["name"]): p for p in listed if (p["in"], p["name"].lower()) not in _IGNORED
        }
        self.content = follow(raw.get("requestBody")).get("content", {})
        for key in [key for key in self.parameters if key[0] == "body"]:
            self.content = {"application/json": self.parameters.pop(key)}
        self.names = {(p.location, p.wire_name or p.name): name for name, p in route.parameters.items()}

    def _name(self, place, name):
        return self.names.get(("body" if place == "formData" else place, name))

    def meant(self, share, random):
        values, meant = self.judge.values, {}
        for key, p in self.parameters.items():
            if not self._name(*key):
                self.judge.report.supplied.add(key[1])
            elif key[0] == "path" or p.get("required") in (True, "true") or random.random() < share:
                schema = p.get("schema") or {k: v for k, v in p.items() if k != "required"}
                texts = [text for text in TEXTS if text.isascii() or key[0] != "header"]
                try:
                    meant[key] = values.valid(schema, share=share, texts=texts, nulls=False)
                except NoValueError:
                    if key[0] == "path" or p.get("required"):
                        raise
                    self.judge.report.valueless.add(key[1])
        return meant

    def body(self, share, random):
        """In the media type that the tool uses, or in multipart where it takes that too."""
        facts = self.route.endpoint.execution_metadata
        kind = "multipart/form-data" if "upload" in facts and random.random() < 0.5 else facts["content_type"]
        schema = (self.content.get(kind) or next(iter(self.content.values()))).get("schema") or {
            "type": "object"
        }
        if not (
            "json" in kind or "form" in kind or self.judge.values.follow(schema).get("format") == "binary"
        ):
            schema = {"type": "string"}
        value = self.judge.values.valid(schema, share=share, nulls="json" in kind)
        if isinstance(value, dict) and ("body_root", "body") not in self.names:
            credentials = {name for name in value if name == "token" and not self._name("body", name)}
            self.judge.report.supplied |= credentials
            value = {name: item for name, item in value.items() if name not in credentials}
        return value

    async def check(self, share, random):
        meant = self.meant(share, random)
        arguments = {self._name(*key): value for key, value in meant.items()}
        if self.content:
            body = self.body(share, random)
            if whole := self.names.get(("body_root", "body")):
                arguments[whole] = body
            else:
                arguments |= {self._name("body", name) or name: value for name, value in body.items()}
        url = f"data:image/png;base64,{base64.b64encode(File.content).decode()}"
        sent = await self.judge.send(self.route, _with_files(arguments, url))
        assert sent.method == self.route.endpoint.method
        request, in_path = parsers.taken_apart(sent, self.template)
        read = self.judge.parser.parameters(request, in_path, list(self.parameters.values()))
        named = {name for place, name in meant if place == "query"} | self.judge.credentials
        for key, value in _with_files(meant, File.content).items():
            written = self.parameters[key].get("style", "form"), self.parameters[key].get("explode", True)
            if key[0] == "query" and isinstance(value, dict) and written == ("form", True):
                read[key] = parsers.fields(request.args, value, only=value)  # openapi-core cannot read it
                named |= value.keys()
            assert _same(value, read.get(key)), f"{key[1]} was {value!r} and arrived as {read.get(key)!r}"
        extra = {name.partition("[")[0] for name in request.args.keys() - named} - named
        assert all(f"{name}=" in self.template for name in extra), f"the query gained {extra}"
        if self.content:
            arrived = parsers.body(request, body)
            if isinstance(arrived, dict):
                arrived = {name: v for name, v in arrived.items() if v != _SECRET}
            assert _same(_with_files(body, File.content), arrived), f"{body!r} arrived as {arrived!r}"


class Judge:
    def __init__(self, path, server):
        self.path, self.server, self.report, self.random = path, server, Report(), Random()
        text = path.read_text("utf-8")
        self.document = json.loads(text) if path.suffix == ".json" else yaml.load(text, _Loader)
        self.values = Values(self.document, self.random)
        self.parser = (parsers.Swagger if "swagger" in self.document else parsers.OpenApi)(self.document)

    async def send(self, route, arguments):
        for path, problem in route.input_checker.problems(arguments):
            raise RefusedError(f"{'.'.join(map(str, path))}: {problem}")
        self.server.requests.clear()
        outcome = await self._invoker.invoke(
            route, arguments, caller="judge", read_only=True, deadline=time.time() + 60
        )
        if outcome.status == "not_sent":
            raise RefusedError(outcome.error.message)
        (sent,) = self.server.requests
        self.report.requests += 1
        return sent

    async def run(self, samples, every=1):
        """The first sample has only what is required, and the second all that is optional too."""
        (tool,) = (await load_tools(str(self.path), name="api", base_url=self.server.url)).tools
        schemes = [s for e in tool.endpoints for r in e.auth_requirements for s in r.schemes]
        self.credentials = {scheme.parameter for scheme in schemes}
        os.environ["JUDGE_SECRET"] = _SECRET
        config = ToolConfig(
            base_url=self.server.url, credentials={s.name: "env:JUDGE_SECRET" for s in schemes}
        )
        self._invoker = Invoker({"api": config}, [], read_document)
        routes = {(e.method.lower(), e.path): Route(tool, e) for e in tool.endpoints}
        listed = [
            (m, path, item) for path, item in self.document["paths"].items() for m in item if m in METHODS
        ]
        try:
            for method, path, item in listed[::every]:
                label = f"{method.upper()} {path}"
                if route := routes.get((method, path)):
                    await self._judge(label, _Operation(self, route, path, item, item[method]), samples)
                else:
                    self.report.refused[label] = "it was not imported"
        finally:
            await self._invoker.aclose()
        return self.report

    async def _judge(self, label, operation, samples):
        try:
            for sample in range(samples):
                self.random.seed(f"{label} {sample}")
                await operation.check((0, 1, 0.5)[min(sample, 2)], self.random)
            self.report.exact += 1
        except RefusedError as error:
            self.report.refused[label] = str(error)
        except NoValueError:
            self.report.untried[label] = "no valid value was found"
        except Exception as error:
            self.report.wrong[label] = f"{type(error).__name__}: {error} {error.__cause__ or ''}"


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("documents", nargs="*", type=Path)
    parser.add_argument("--samples", type=int, default=10)
    options = parser.parse_args()
    exact = total = 0
    with HttpServer() as server, only_to(server):
        for path in options.documents or documents():
            report = await Judge(path, server).run(options.samples)
            count = report.exact + len(report.refused | report.wrong | report.untried)
            exact, total = exact + report.exact, total + count
            print(f"{path.name}: {report.exact} of {count} exact in {report.requests} requests")
            if report.supplied:
                print(f"  not arguments: {', '.join(sorted(report.supplied))}")
            if report.valueless:
                print(f"  never sent, for want of a valid value: {', '.join(sorted(report.valueless))}")
            for verdict in ("refused", "wrong", "untried"):
                for label, reason in getattr(report, verdict).items():
                    print(f"  {verdict} {label}: {reason[:400]}")
    print(f"{exact} of {total} operations ({exact / total:.2%})")


if __name__ == "__main__":
    asyncio.run(main())
