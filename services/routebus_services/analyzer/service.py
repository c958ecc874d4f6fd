"""The analyzer service."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from routebus.base.errors import ModelAnalysisError
from routebus.base.logs import request_id
from routebus.bus.serving import Responder
from routebus.handlers.planner import encoder_for
from routebus.handlers.protocol import Handler
from routebus.models.analyzer.build import build_analyzer
from routebus.models.sync_or_async import settled
from routebus.planning.drivers import Answerer
from routebus_contracts import subjects
from routebus_contracts.analysis import AnalysisRequest, QueryIntent
from routebus_contracts.questions import Analyze, Analyzed, Failed
from routebus_services.instance import Service

CAPACITY = 1_024


@asynccontextmanager
async def running(service: Service) -> AsyncIterator[None]:
    config = service.config
    if encoder := await asyncio.to_thread(encoder_for, config.planner):
        service.details["encoder"] = encoder.name
    service.details["analyzer"] = config.analyzer.kind
    analyzer = build_analyzer(config.analyzer, encoder)
    answerer = Answerer(analyze=analyzer.analyze_shortlist if analyzer else None, encoder=encoder)

    async def analyze(_: str, asked: AnalysisRequest) -> QueryIntent:
        request_id.set(asked.plan_id or "")
        if analyzer and not asked.shortlist:
            raise ModelAnalysisError(
                "a model analyzer needs a shortlist; give the planner the same [analyzer] section"
            )
        answer = await settled(answerer(asked.request, Analyze(shortlist=asked.shortlist)))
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
        if analyzer:
            await analyzer.aclose()
