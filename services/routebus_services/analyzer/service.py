"""The analyzer service."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager

from routebus.base.errors import ModelAnalysisError
from routebus.base.logs import request_id
from routebus.bus.serving import Responder
from routebus.handlers.protocol import Handler
from routebus.models.analyzer.build import build_analyzer
from routebus.models.analyzer.model import ModelQueryAnalyzer
from routebus.planning.drivers import Answerer
from routebus_contracts import subjects
from routebus_contracts.analysis import AnalysisRequest, QueryIntent
from routebus_contracts.questions import Analyze, Analyzed, Failed
from routebus_services.instance import Service

CAPACITY = 1_024


@asynccontextmanager
async def running(service: Service) -> AsyncIterator[None]:
    config, encoder = service.config, None
    if config.planner.retrieval == "hybrid":
        from routebus.models.encoders.load import load_encoder

        encoder = await asyncio.to_thread(load_encoder, config.planner.encoder)
        service.details["encoder"] = encoder.name
    service.details["analyzer"] = config.analyzer.kind
    analyzer = build_analyzer(config.analyzer, encoder)
    answerer = Answerer(analyzer=analyzer)

    async def analyze(_: str, asked: AnalysisRequest) -> QueryIntent:
        request_id.set(asked.plan_id or "")
        pending = answerer(asked.request, Analyze(shortlist=asked.shortlist))
        answer = await pending if isinstance(pending, Awaitable) else pending
        if isinstance(answer, Failed):
            raise ModelAnalysisError(answer.message)
        assert isinstance(answer, Analyzed)
        return answer.intent

    responder = Responder(service.nc, "analyzer", CAPACITY)
    await responder.listen(subjects.ANALYZE, "analyze", Handler(AnalysisRequest, analyze))
    try:
        yield
    finally:
        await responder.drain()
        if isinstance(analyzer, ModelQueryAnalyzer):
            await analyzer.aclose()
