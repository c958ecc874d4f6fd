"""What local metadata proves about a call's answer. Nothing else can satisfy a requirement."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache

from routebus.catalog.routes import Route
from routebus_contracts.plans import EvidenceRequirements
from routebus_contracts.specs import FieldSpec, ToolSpec

NO_EVIDENCE = EvidenceRequirements()


@lru_cache(maxsize=20_000)
def semantic_key(name: str) -> str:
    """`band_gap`, `bandGap` and `Band gap` are one thing."""
    return "".join(filter(str.isalnum, name.casefold())) or name


def answer_fields(route: Route, fields: Collection[str]) -> list[FieldSpec]:
    """The selected fields that are not identifiers. Selecting none returns the whole response."""
    chosen = set(fields)
    return [f for f in route.endpoint.output_fields if not f.identifier and (not chosen or f.name in chosen)]


def fields_meaning(semantic_id: str, fields: Sequence[FieldSpec]) -> list[FieldSpec]:
    key = semantic_key(semantic_id)
    return [f for f in fields if key in (semantic_key(f.semantic_id or f.name), semantic_key(f.name))]


def available_evidence(tool: ToolSpec, answers: Sequence[FieldSpec]) -> EvidenceRequirements:
    """What holds for every answer field. A field's own source type overrides its tool's."""
    sources = {f.source_type or tool.source_type for f in answers} or {tool.source_type}
    return EvidenceRequirements(
        provenance=all(sources),
        license=bool(tool.license or (answers and all(f.license for f in answers))),
        units=bool(answers) and all(f.unit for f in answers),
        source_type=next(iter(sources)) if len(sources) == 1 else None,
    )


def missing_evidence(
    route: Route,
    fields: Collection[str],
    required: EvidenceRequirements,
    field_evidence: Mapping[str, EvidenceRequirements],
) -> list[str]:
    """The unmet requirements, such as `license` or `band_gap.units`.

    An entry of `field_evidence` binds the selected fields with that semantic id or name, if there are any.
    """
    if required == NO_EVIDENCE and not field_evidence:
        return []
    missing = list(_gaps(required, available_evidence(route.tool, answer_fields(route, fields))))
    selected = [f for f in route.endpoint.output_fields if not fields or f.name in fields]
    for semantic_id, wanted in field_evidence.items():
        if meant := fields_meaning(semantic_id, selected):
            missing += [
                f"{semantic_id}.{gap}" for gap in _gaps(wanted, available_evidence(route.tool, meant))
            ]
    return missing


def combined(first: EvidenceRequirements, second: EvidenceRequirements) -> EvidenceRequirements:
    """Everything that either asks for; the first's source type wins."""
    return EvidenceRequirements(
        provenance=first.provenance or second.provenance,
        license=first.license or second.license,
        units=first.units or second.units,
        source_type=first.source_type or second.source_type,
    )


def _gaps(wanted: EvidenceRequirements, have: EvidenceRequirements) -> Iterator[str]:
    for flag in ("provenance", "license", "units"):
        if getattr(wanted, flag) and not getattr(have, flag):
            yield flag
    if wanted.source_type and wanted.source_type != have.source_type:
        yield f"source_type={wanted.source_type}"
