"""Chooses the options whose text is nearest to the query."""

import threading
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from routebus.base.errors import InvalidDecisionError
from routebus.models.backends import protocol
from routebus.models.encoders.load import TransformerEncoder, load_encoder
from routebus.models.sync_or_async import then
from routebus_contracts.decisions import DecisionOption, DecisionRequest, DecisionResult, DecisionSelection

Vectors = NDArray[np.float64]


def unit_vectors(raw: Any, count: int) -> Vectors:
    try:
        # One more than is wanted shows a surplus without draining an endless generator.
        found = np.asarray(raw if isinstance(raw, np.ndarray) else list(islice(raw, count + 1)))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InvalidDecisionError(
            "the embedder must return vectors of numbers, all of one dimension"
        ) from error
    if found.ndim != 2 or found.dtype.kind not in "fiu" or len(found) != count:
        raise InvalidDecisionError(
            f"the embedder must return one vector of numbers for each of {count} texts"
        )
    vectors: Vectors = found.astype(np.float64)
    if not np.isfinite(vectors).all():
        raise InvalidDecisionError("the embedder returned a vector that is not finite")
    largest = np.abs(vectors).max(axis=1, keepdims=True, initial=0)
    if not largest.all():
        raise InvalidDecisionError("the embedder returned a zero vector")
    vectors /= largest  # the norm can then neither overflow nor vanish
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


class VectorCache:
    """The most recently used vectors, by text. Worker threads share it."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._vectors: OrderedDict[str, Vectors] = OrderedDict()
        self._lock = threading.Lock()

    def find(self, texts: Iterable[str]) -> dict[str, Vectors]:
        with self._lock:
            found = {text: self._vectors[text] for text in texts if text in self._vectors}
            for text in found:
                self._vectors.move_to_end(text)
        return found

    def keep(self, vectors: Mapping[str, Vectors]) -> None:
        with self._lock:
            # A copy, because a row would keep its whole batch alive.
            self._vectors.update({text: vector.copy() for text, vector in vectors.items()})
            while len(self._vectors) > self._size:
                self._vectors.popitem(last=False)


CACHE_SIZE = 10_000
LIFT = 0.06
"""The cosine that one point of an option's `lift` is worth."""
ONNX_MODEL = "Xenova/all-MiniLM-L6-v2"
TORCH_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class EmbeddingDecisionBackend:
    """`embed` is sync or async. It gets the query, then one text for each option, and returns their vectors.

    With a `cache_size`, option texts seen before are left out. A ready encoder has a cache by default.
    """

    def __init__(
        self,
        embed: Callable[[list[str]], Any],
        *,
        min_similarity: float = -1.0,
        min_margin: float = 0.0,
        option_text: Callable[[DecisionOption], str] | None = None,
        cache_size: int | None = None,
    ) -> None:
        self.min_similarity = protocol.within("min_similarity", min_similarity, -1, 1)
        self.min_margin = protocol.within("min_margin", min_margin, 0, 2)
        self._embed, self._option_text = embed, option_text or protocol.option_text
        self._facts = {"model": embed.name} if isinstance(embed, TransformerEncoder) else {}
        size = (
            (CACHE_SIZE if isinstance(embed, TransformerEncoder) else 0) if cache_size is None else cache_size
        )
        self._cache = VectorCache(size) if size > 0 else None

    @classmethod
    def from_model(
        cls, model: str | None = None, *, device: str | None = None, **options: Any
    ) -> "EmbeddingDecisionBackend":
        """Use a ready encoder: a hub name or a folder, on ONNX, or on torch when a device is named."""
        model = model or (TORCH_MODEL if device else ONNX_MODEL)
        return cls(load_encoder(model, device=device), **options)

    def decide(self, request: DecisionRequest) -> DecisionResult | Awaitable[DecisionResult]:
        return then(partial(self.decide_many, [request]), lambda results: results[0])

    def decide_many(
        self, requests: Sequence[DecisionRequest]
    ) -> list[DecisionResult] | Awaitable[list[DecisionResult]]:
        """One call to the embedder, with every query first. An asymmetric one must be given one request."""
        texts = [[self._option_text(option) for option in request.options] for request in requests]
        needed = [text for group in texts for text in group]
        known = self._cache.find(needed) if self._cache else {}
        if self._cache:
            needed = [text for text in dict.fromkeys(needed) if text not in known]

        def finish(raw: Any) -> list[DecisionResult]:
            vectors = unit_vectors(raw, len(requests) + len(needed))
            fresh = dict(zip(needed, vectors[len(requests) :], strict=True))
            if any(len(vector) != vectors.shape[1] for vector in known.values()):
                raise InvalidDecisionError("the embedder's dimension changed; create the backend again")
            if self._cache:
                self._cache.keep(fresh)
            known.update(fresh)
            return [
                self._choose(request, np.array([known[text] for text in group]) @ query)
                for request, group, query in zip(requests, texts, vectors, strict=False)
            ]

        return then(partial(self._embed, [request.query for request in requests] + needed), finish)

    def _choose(self, request: DecisionRequest, similarities: Vectors) -> DecisionResult:
        if protocol.judges_evidence(request):  # which verdict's wording is nearer to the query means nothing
            return protocol.result_of([], reason="cannot_judge_evidence", **self._facts)
        cosines = [min(1.0, max(-1.0, cosine)) for cosine in similarities.tolist()]
        merits = [
            cosine + LIFT * option.lift for cosine, option in zip(cosines, request.options, strict=True)
        ]
        order = sorted(range(len(cosines)), key=lambda at: -merits[at])
        eligible = [at for at in order if cosines[at] >= self.min_similarity]
        chosen, rest = eligible[: request.max_selections], eligible[request.max_selections :]
        if not chosen:
            return protocol.result_of([], reason="min_similarity", **self._facts)
        if rest and merits[chosen[-1]] - merits[rest[0]] < self.min_margin:
            return protocol.result_of([], reason="min_margin", **self._facts)
        selections = [
            DecisionSelection(option_id=request.options[at].id, score=(cosines[at] + 1) / 2) for at in chosen
        ]
        return protocol.result_of(selections, **self._facts)
