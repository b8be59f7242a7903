"""DIEN: will this user click this item? (Zhou et al., AAAI 2019)"""

from learners.dien.config import PAPER, DienConfig, DienOptions
from learners.spec import DataPlan, GraphSchema, LearnerSpec, LinkSpec, TableSpec

_SUBSTITUTIONS = {
    "interactions": {},
    "ratings": {"INTERACTED": "RATED", "INTERACTED.time": "RATED.time"},
    "checkins": {
        "INTERACTED": "CHECKED_IN",
        "INTERACTED.time": "CHECKED_IN.time",
        "Item": "POI",
        "Item.itemId": "POI.poiId",
    },
}


def _build_plan(config: DienConfig, graph: GraphSchema | None) -> DataPlan:
    substitutions = _SUBSTITUTIONS[config.source]
    event, item = (substitutions.get(name, name) for name in ("INTERACTED", "Item"))
    tables = (
        TableSpec(
            "histories",
            {"before": config.until},
            substitutions,
            required_kind=config.source,
            patterns=(("User", event, item),),
        ),
        TableSpec(
            "items",
            {"eligible": config.eligible},
            substitutions,
            patterns=((item, "IN_CATEGORY", "Category"),),
            is_catalog=True,
        ),
        TableSpec("users", {"properties": list(config.user_properties)}),
    )
    return DataPlan(
        config,
        tables,
        labels=("User", "Item", "POI"),
        bytes_per_node=64 * config.dimension,
        links=(LinkSpec("RECOMMENDS", "User", "Item"), LinkSpec("RECOMMENDS_POI", "User", "POI")),
    )


SPEC = LearnerSpec(
    "dien", DienConfig, DienOptions, {"default": {}, "paper": PAPER}, "pairs", _build_plan
)
