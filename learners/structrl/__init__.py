"""StructRL: what kind of place will this user visit next? (Wang, Fu, Xiong and Li, KDD 2019)"""

from learners.spec import DataPlan, GraphSchema, LearnerSpec, LinkSpec, TableSpec
from learners.structrl.config import PAPER, StructrlConfig, StructrlOptions

_PATTERNS = (("User", "CHECKED_IN", "POI"), ("POI", "IN_CATEGORY", "Category"))


def _build_plan(config: StructrlConfig, graph: GraphSchema | None) -> DataPlan:
    return DataPlan(
        config,
        (
            TableSpec(
                "visits", {"before": config.until}, required_kind="checkins", patterns=_PATTERNS
            ),
        ),
        labels=("User",),
        bytes_per_node=64 * config.dimension,
        links=(LinkSpec("NEXT", "User", "Category"), LinkSpec("LIKELY", "User", "Category")),
    )


SPEC = LearnerSpec(
    "structrl",
    StructrlConfig,
    StructrlOptions,
    {"default": {}, "paper": PAPER},
    "checkins",
    _build_plan,
)
