"""Camel: who wrote this paper? (Zhang, Huang, Yu, Zhang and Chawla, WWW 2018)"""

from learners.camel.config import PAPER, CamelConfig
from learners.camel.paths import AFFILIATED_WITH, CITES, PUBLISHED_IN, WROTE
from learners.spec import DataPlan, GraphSchema, LearnerSpec, LinkSpec, PredictOptions, TableSpec


def _build_plan(config: CamelConfig, graph: GraphSchema | None) -> DataPlan:
    tables = (
        TableSpec(
            "papers", required_kind="papers", patterns=(WROTE, CITES, PUBLISHED_IN), is_catalog=True
        ),
        TableSpec("affiliations", patterns=(AFFILIATED_WITH,), is_catalog=True),
    )
    return DataPlan(
        config,
        tables,
        labels=("Author", "Paper"),
        bytes_per_node=24 * (config.dimension + config.term_dimension) + 4000,
        links=(LinkSpec("LIKELY_AUTHOR", "Paper", "Author"),),
        input_tables=(TableSpec("authors", is_catalog=True),),
        works_offline=True,
    )


SPEC = LearnerSpec(
    "camel", CamelConfig, PredictOptions, {"default": {}, "paper": PAPER}, "papers", _build_plan
)
