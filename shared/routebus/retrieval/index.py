"""The inverted index over one snapshot."""

from collections import defaultdict
from collections.abc import Mapping

from routebus.analysis.text import terms, words
from routebus.catalog.overrides import settings_for
from routebus.catalog.routes import Route
from routebus.catalog.snapshot import Snapshot
from routebus.config.planning import RouteSettings


class Index:
    """Immutable. Scores are the same whether it was built afresh or from `previous`."""

    def __init__(
        self,
        snapshot: Snapshot,
        routes: Mapping[str, RouteSettings] | None = None,
        previous: "Index | None" = None,
    ) -> None:
        self.snapshot = snapshot
        self.routes = dict(routes or {})
        self.listed = list(snapshot.routes())
        self.postings: dict[str, dict[int, float]] = defaultdict(dict)
        for slot, route in enumerate(self.listed):
            spec = route.endpoint
            found = terms(" ".join([route.id, *self.passages(route), *route.parameters]))
            found += terms(" ".join(field.name for field in spec.output_fields))
            for term in set(found):
                count = found.count(term)
                self.postings[term][slot] = count / (count + 0.5 + len(found) / 60)

    def passages(self, route: Route) -> list[str]:
        local, spec = settings_for(route, self.routes), route.endpoint
        own = f"{' '.join(words(spec.name))}. {spec.description}"
        return [own, *spec.operation_aliases, *local.aliases, *local.examples]
