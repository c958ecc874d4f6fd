"""What an operator has of a running stack: its metrics, its log files and a collector's spans."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

import httpx2
from prometheus_client.parser import text_string_to_metric_families

from tests.support import needs
from tests.support.decisions import answer
from tests.support.http import HttpServer
from tests.support.shop import Shop


def moody(request):
    """A decision model that does as the request's words say."""
    if "urgently" in request.query:
        raise RuntimeError("the model broke")
    while "patiently" in request.query and not Path(os.environ["GATE"]).exists():
        time.sleep(0.01)
    return answer() if "perhaps" in request.query else answer(request.options[0].id)


def soon(probe, seconds=30):
    """The first true value of `probe`."""
    give_up = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < give_up, "it did not happen"
        time.sleep(0.05)
    return value


def samples(text):
    """Each value by its name without the prefix, then its labels' values in the order of their names."""
    return {
        (sample.name.removeprefix("routebus_"), *(v for _, v in sorted(sample.labels.items()))): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


@dataclass
class Span:
    service: str
    name: str
    trace: str
    id: str
    parent: str
    failed: bool
    attributes: dict


class Collector(HttpServer):
    @property
    def spans(self):
        protocol = needs.module("opentelemetry.proto.collector.trace.v1.trace_service_pb2")
        return [
            Span(
                _attributes(batch.resource)["service.name"].removeprefix("routebus-"),
                span.name.removeprefix("routebus."),
                *(id.hex() for id in (span.trace_id, span.span_id, span.parent_span_id)),
                span.status.code == span.status.STATUS_CODE_ERROR,
                _attributes(span),
            )
            for request in list(self.requests)
            if request.path == "/v1/traces"
            for batch in protocol.ExportTraceServiceRequest.FromString(request.body).resource_spans
            for scope in batch.scope_spans
            for span in scope.spans
        ]


def _attributes(holder):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in holder.attributes}


@dataclass
class Watched:
    folder: Path
    server: str
    monitoring: dict[str, str]
    http: httpx2.Client
    shop: Shop
    collector: Collector

    def post(self, path, headers=None, **body):
        return self.http.post(path, json=body, headers=headers).raise_for_status().json()

    def scrape(self, service):
        return self.http.get(f"{self.monitoring[service]}/metrics").raise_for_status().text

    def metrics(self, service):
        return samples(self.scrape(service))

    def since(self, service):
        """A function that gives the metrics that have changed since now, and by how much."""
        before = self.metrics(service)
        return lambda: {k: d for k, v in self.metrics(service).items() if (d := v - before.get(k, 0))}

    def log(self):
        """Every service's lines, each of which must be JSON."""
        files = [path for path in (self.folder / ".routebus/logs").iterdir() if path.stem != "nats"]
        return [json.loads(line) for path in files for line in path.read_text().split("\n")[:-1]]
