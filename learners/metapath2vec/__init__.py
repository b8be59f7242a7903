"""metapath2vec: vectors for any graph. (Dong, Chawla and Swami, KDD 2017)"""

from learners.metapath2vec.config import PAPER, Metapath2vecConfig, resolve_config
from learners.spec import DataPlan, GraphSchema, LearnerSpec, PredictOptions, TableSpec


def _build_plan(config: Metapath2vecConfig, graph: GraphSchema | None) -> DataPlan:
    if graph is not None:
        config = resolve_config(config, graph)

    def bind_label(placeholder: str, label: str) -> dict[str, str]:
        return {placeholder: label, f"{placeholder}.key": config.keys[label]}

    nodes = [
        TableSpec(label, query_name="nodes", graph_names=bind_label("Node", label), is_catalog=True)
        for label in config.list_labels()
    ]
    links = [
        TableSpec(
            f"{start} {relationship} {end}",
            patterns=((start, relationship, end),),
            query_name="links",
            graph_names={"LINK": relationship, "LINK.time": config.time_property}
            | bind_label("Source", start)
            | bind_label("Target", end),
            is_catalog=True,
        )
        for start, relationship, end in config.list_patterns()
    ]
    return DataPlan(
        config,
        (*nodes, *links),
        labels=tuple(config.keys),
        bytes_per_node=32 * config.dimension,
        node_keys=config.keys,
        missing_vector_reason="with no relationship on the meta-paths",
    )


SPEC = LearnerSpec(
    "metapath2vec",
    Metapath2vecConfig,
    PredictOptions,
    {"default": {}, "paper": PAPER},
    "nodes",
    _build_plan,
)
