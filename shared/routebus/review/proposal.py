"""A change that is not deployed yet, laid over the inputs of recorded requests."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from routebus.base.errors import InputError, NotFoundError
from routebus.catalog.lessons import Lessons
from routebus.catalog.snapshot import Entry, Snapshot
from routebus.config.load import Config
from routebus.policy.authority import Authority
from routebus.reading.analyzer import KeywordAnalyzer
from routebus.review.bounded_memory import Recent
from routebus.review.history import Indexes, Inputs
from routebus.review.wording import chosen
from routebus_contracts.decisions import DecisionResult, DecisionSelection
from routebus_contracts.events import Planned
from routebus_contracts.questions import Analyze, Analyzed, Answer, Compare, Decide, Decided, Failed, Question
from routebus_contracts.specs import ToolSpec

if TYPE_CHECKING:
    from routebus.models.encoders.dense import DenseIndex


class Proposal:
    """`config` replaces the policy and planner settings, and `lessons` what was learned.

    `current` is today's registry.
    """

    def __init__(
        self,
        current: Snapshot,
        config: Config | None = None,
        tools: Sequence[ToolSpec] = (),
        removed: Collection[str] = (),
        lessons: Lessons | None = None,
    ) -> None:
        if not (config or tools or removed) and lessons is None:
            raise InputError("name a change: --config FILE, --tool FILE, --remove TOOL or --learn")
        for key in set(removed) - current.entries.keys():
            raise NotFoundError(f"there is no tool {key}; see `routebus tools list`")
        self._authority = config and Authority.from_config(config)
        self._settings = config and config.planning
        self._entries = {tool.key: Entry(tool, f"proposed {tool.key}") for tool in tools}
        self._new = self._entries.keys() - current.entries.keys()
        self._removed, self._lessons = set(removed), lessons
        self._snapshots: Recent[int, Snapshot] = Recent(6)
        self._indexes = Indexes()
        self._dense: dict[str, DenseIndex] = {}

    def authority(self, recorded: Authority) -> Authority:
        return self._authority or recorded

    def snapshot(self, recorded: Snapshot) -> Snapshot:
        """A changed tool does not reach back to before it was first registered; a new one does."""
        if (snapshot := self._snapshots.get(recorded.version)) is None:
            put = {k: entry for k, entry in self._entries.items() if k in recorded.entries or k in self._new}
            entries = {k: entry for k, entry in {**recorded.entries, **put}.items() if k not in self._removed}
            lessons = recorded.lessons if self._lessons is None else self._lessons
            same = entries == recorded.entries and lessons is recorded.lessons
            snapshot = recorded if same else Snapshot(recorded.version, entries, lessons)
            self._snapshots.put(recorded.version, snapshot)
        return snapshot

    def inputs(self, event: Planned, recorded: Inputs) -> Inputs | None:
        """None when the change cannot affect planning."""
        index, settings = recorded.index, self._settings or recorded.settings
        snapshot, authority = self.snapshot(index.snapshot), self.authority(recorded.authority)
        same_catalog = (snapshot.entries, snapshot.lessons) == (
            index.snapshot.entries,
            index.snapshot.lessons,
        )
        hides = authority.hides or recorded.authority.hides
        same_policy = not hides or authority.version == recorded.authority.version
        same_routes = list(settings.routes.items()) == list(recorded.settings.routes.items())
        if same_catalog and same_policy and same_routes and settings == recorded.settings:
            return None
        if not (same_catalog and same_routes):
            index = self._indexes.of(
                snapshot, "" if self._settings else event.settings_version, settings.routes
            )
        return Inputs(index, settings, authority, recorded.reach)

    def answers(self, event: Planned, recorded: Inputs, inputs: Inputs) -> "Answers":
        by_model = recorded.settings.shortlist > 0, inputs.settings.shortlist > 0
        retrieval = inputs.settings.planner
        if retrieval.retrieval != "hybrid":
            return Answers(event, None, *by_model)
        if retrieval.encoder not in self._dense:
            from routebus.models.encoders.dense import DenseIndex
            from routebus.models.encoders.load import load_encoder

            self._dense[retrieval.encoder] = DenseIndex(load_encoder(retrieval.encoder))
        self._dense[retrieval.encoder].sync(inputs.index)
        return Answers(event, self._dense[retrieval.encoder], *by_model)


class Answers:
    """What the models said then, for the questions that planning asks now. Only a local encoder is run.

    `unanswered` is set once a model would have been asked something that the log cannot answer.
    """

    def __init__(
        self, event: Planned, dense: "DenseIndex | None", was_by_model: bool, by_model: bool
    ) -> None:
        self._was_by_model, self._by_model = was_by_model, by_model
        self._event, self._dense = event, dense
        self._decisions = [e for e in event.exchanges if isinstance(e.question, Decide)]
        self.unanswered = False

    def __call__(self, question: Question) -> Answer:
        match question:
            case Analyze():
                return self._analysis()
            case Compare() if self._dense:
                return self._dense.compare(question)
            case Decide() if answer := self._decision(question):
                return answer
        self.unanswered = True
        return Failed(kind="unavailable", message="the log has no answer to this question")

    def _analysis(self) -> Answer:
        recorded = next((e.answer for e in self._event.exchanges if isinstance(e.question, Analyze)), None)
        if self._by_model != self._was_by_model:
            self.unanswered |= self._by_model
        elif recorded is not None and not isinstance(recorded, Analyzed):
            return recorded
        fresh = KeywordAnalyzer(self._dense.encoder if self._dense else None).analyze(self._event.request)
        if not isinstance(recorded, Analyzed):
            return Analyzed(intent=fresh)
        if self._by_model != self._was_by_model:
            return Analyzed(intent=fresh.model_copy(update={"read_at": recorded.intent.read_at}))
        vectors = {"encoder": fresh.encoder, "vectors": fresh.vectors, "reading": fresh.reading}
        return Analyzed(intent=recorded.intent.model_copy(update=vectors))

    def _decision(self, question: Decide) -> Answer | None:
        """A choice is taken to stand while it is still on offer; an abstention, while nothing new is."""
        ids = {option.label or option.id: option.id for option in question.request.options}
        for exchange in self._decisions:
            asked, answer = exchange.question, exchange.answer
            if not isinstance(asked, Decide) or asked.request.context != question.request.context:
                continue
            if isinstance(answer, Decided):
                labels = chosen(asked.request, answer.result)
                offered = {option.label or option.id for option in asked.request.options}
                if not (set(labels) <= ids.keys() if labels else ids.keys() <= offered):
                    continue
                selections = [
                    DecisionSelection(option_id=ids[label], score=selection.score)
                    for label, selection in zip(labels, answer.result.selections, strict=True)
                ]
                answer = Decided(
                    result=DecisionResult(selections=selections, abstained=answer.result.abstained)
                )
            self._decisions.remove(exchange)
            return answer
        return None
