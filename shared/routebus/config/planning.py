"""`[planner]`, `[routes."PATTERN"]` and the decision policy: all that shapes a plan besides the registry."""

from typing import Literal

from pydantic import Field

from routebus_contracts.strict import StrictModel


class RetrievalSettings(StrictModel):
    """`threshold` is the confidence below which a request gets no route; unset, the retrieval's default."""

    retrieval: Literal["lexical", "hybrid"] = "lexical"
    encoder: str = "Xenova/all-MiniLM-L6-v2"
    threshold: float | None = Field(default=None, ge=0, le=1)


class PagingSettings(StrictModel):
    """How a route's list is paged, where detection is wrong.

    `page`, `offset`, `cursor`, `after` and `size` name arguments. `next`, `total` and `more` name a field of
    the response or a header, and `items` the field that holds the list.
    """

    page: str = ""
    first_page: Literal[0, 1] | None = None
    offset: str = ""
    cursor: str = ""
    after: str = ""
    size: str = ""
    next: str = ""
    total: str = ""
    more: str = ""
    items: str = ""

    @property
    def moves(self) -> bool:
        return bool(self.page or self.offset or self.cursor or self.after)


class RouteSettings(StrictModel):
    """Local knowledge about routes. It lives outside the registry, so a re-import keeps it."""

    examples: list[str] = []
    aliases: list[str] = []
    read_only: bool | None = None
    destructive: bool | None = None
    sensitive: list[str] = []
    paging: PagingSettings | bool | None = None
    pinned: bool | None = None


class DecisionPolicy(StrictModel):
    """Which choices a decision backend may refine. All are off by default."""

    enabled: bool = False
    tool_selection: bool = False
    endpoint_selection: bool = False
    field_selection: bool = False
    evidence_sufficiency: bool = False
    recall_on_empty: bool = False
    candidate_abstention: Literal["inherit", "deterministic", "no_route", "error"] = "inherit"
    fallback: Literal["deterministic", "error"] = "deterministic"
    max_options: int = Field(default=8, ge=1, le=100)


class PlanningSettings(StrictModel):
    """Recorded in the audit log by version. `shortlist` is how many endpoints a model analyzer sees."""

    planner: RetrievalSettings = RetrievalSettings()
    decision: DecisionPolicy = DecisionPolicy()
    routes: dict[str, RouteSettings] = {}
    shortlist: int = 0
