"""The one assembly of a planner. Ways in differ only in where its index and its models come from."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from routebus.base.steps import Steps
from routebus.catalog.routes import Route
from routebus.config.planning import PlanningSettings, RetrievalSettings
from routebus.planning.drivers import Analyzing, Answerer, Answering, Deciding
from routebus.planning.pipeline import plan_steps
from routebus.ranking.index import Index
from routebus.reading.analyzer import Encoder
from routebus_contracts.plans import ExecutionPlan, PlanRequest

if TYPE_CHECKING:
    from routebus.models.encoders.dense import DenseIndex


def encoder_for(settings: RetrievalSettings) -> Encoder | None:
    """Blocks while the model loads. Retrieval by words alone needs none, and imports none."""
    if settings.retrieval != "hybrid":
        return None
    from routebus.models.encoders.load import load_encoder

    return load_encoder(settings.encoder)


class Planner:
    """The pipeline, with whatever answers its questions. Without `analyze`, it reads requests itself."""

    def __init__(
        self,
        settings: PlanningSettings,
        encoder: Encoder | None,
        *,
        analyze: Analyzing | None = None,
        decide: Deciding | None = None,
    ) -> None:
        self.settings = settings
        self._dense: DenseIndex | None = None
        if encoder:
            from routebus.models.encoders import dense

            self._dense = dense.DenseIndex(encoder)
        self._answerer = Answerer(analyze=analyze, decide=decide, encoder=encoder, dense=self._dense)
        self._embedded: Index | None = None

    def embed(self, index: Index) -> None:
        """Give hybrid retrieval the routes that are new to it. Blocks."""
        if self._dense:
            self._dense.sync(index)
        self._embedded = index

    async def aembed(self, index: Index) -> None:
        if self._dense and index is not self._embedded:
            await asyncio.to_thread(self.embed, index)

    def steps(
        self,
        request: PlanRequest,
        index: Index,
        available: Callable[[Route], bool] | None,
        *,
        settings: PlanningSettings | None = None,
        exhaustive: bool = False,
    ) -> Steps[ExecutionPlan]:
        return plan_steps(request, index, settings or self.settings, available, exhaustive=exhaustive)

    def answering(self, request: PlanRequest) -> Answering:
        return partial(self._answerer, request)
