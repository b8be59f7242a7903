"""DEREK: what do this user's ratings say about their profile? (Liu, Qu, Chen and Mahmud, 2019)"""

from learners.derek.config import PAPER, DerekConfig, DerekOptions
from learners.spec import DataPlan, GraphSchema, LearnerSpec, LinkSpec, TableSpec

_RATED = ("User", "RATED", "Item")
_INTERACTED = ("User", "INTERACTED", "Item")
_PATTERNS = {"ratings": (_RATED,), "interactions": (_INTERACTED,), "auto": (_RATED, _INTERACTED)}


def _build_plan(config: DerekConfig, graph: GraphSchema | None) -> DataPlan:
    tables = (
        TableSpec(
            "ratings",
            {"source": config.source},
            required_kind="ratings",
            patterns=_PATTERNS[config.source],
        ),
        TableSpec(
            "attributes",
            {"attributes": list(config.attributes)},
            required_kind="users",
            alternative_step="name their properties with --set attributes=NAME",
        ),
    )
    return DataPlan(
        config,
        tables,
        labels=("User",),
        bytes_per_node=64 * config.dimension,
        links=(LinkSpec("GUESS", "User", "WalkloreGuess"),),
    )


SPEC = LearnerSpec(
    "derek", DerekConfig, DerekOptions, {"default": {}, "paper": PAPER}, "users", _build_plan
)
