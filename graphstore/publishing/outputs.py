"""What a run publishes, described as data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphstore.schema import NodeSet, Schema


@dataclass(frozen=True)
class LinkSet:
    """Scored relationships of one type, in the graph's own names."""

    type: str
    source: NodeSet
    target: NodeSet

    def bind_schema(self, schema: Schema) -> Schema:
        """Return `schema` with the placeholders LINK, Source and Target bound to these links."""
        schema = schema.bind_nodes(self.source, "Source").bind_nodes(self.target, "Target")
        return schema.add_names({"LINK": self.type})


@dataclass(frozen=True)
class NodeVectors:
    keys: list[str | int]
    values: NDArray[np.float32]


@dataclass(frozen=True)
class RunOutputs:
    run_id: str
    vectors: dict[NodeSet, NodeVectors]
    links: dict[LinkSet, pd.DataFrame]
    """The source's key, the target's key, then the relationship's properties."""
