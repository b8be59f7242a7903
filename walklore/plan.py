"""What one model reads from a graph and writes into it, in that graph's own names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from graphstore.introspection import Pattern
from graphstore.publishing.outputs import LinkSet
from graphstore.publishing.state import Claims
from graphstore.queries import Query
from graphstore.schema import NodeSet, Schema
from learners.registry import get_spec
from learners.spec import DataPlan, LinkSpec, TableSpec, parse_time_bound
from walklore.errors import WalkloreError


def build_model_name(learner: str, name: str | None) -> str:
    """Return the prefix of a model's runs and outputs: `dien`, or with a name `dien_weekly`."""
    if name is None:
        return get_spec(learner).name
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", name):
        raise WalkloreError(f"{name!r} is no name for a model: use up to 40 letters and digits.")
    return f"{get_spec(learner).name}_{name.lower().replace('-', '_')}"


def build_link_type(model: str, link: LinkSpec) -> str:
    return f"{model.upper()}_{link.name}"


@dataclass(frozen=True)
class ModelPlan:
    learner: str
    model: str
    data: DataPlan
    schema: Schema

    def build_query(self, table: TableSpec) -> tuple[Query, Mapping[str, Any]]:
        """Return the query for `table`, and its parameters."""
        schema = self.schema.substitute_names(table.substitutions).add_names(table.graph_names)
        values = {**table.parameters, "since": self.data.config.since}
        bounds = {
            n: parse_time_bound(values[n]).isoformat() for n in ("since", "before") if values.get(n)
        }
        return schema.load_query(f"extract/{table.query_name or table.name}"), values | bounds

    def map_label(self, label: str) -> NodeSet:
        keys = self.data.node_keys
        return NodeSet(label, label, keys[label]) if keys else self.schema.get_node_set(label)

    def map_pattern(self, start: str, relationship: str, end: str) -> tuple[Pattern, str | None]:
        """Return the graph's pattern for one that a table reads, and its standard type if any."""
        if self.data.node_keys:
            return (start, relationship, end), None
        if relationship in self.schema.reversed_types:
            start, end = end, start
        return (self.schema[start], self.schema[relationship], self.schema[end]), relationship

    def map_link(self, link: LinkSpec) -> LinkSet:
        return LinkSet(
            build_link_type(self.model, link), *map(self.map_label, (link.source, link.target))
        )

    def build_claims(self) -> Claims:
        """Return everything that a run of this model may publish."""
        nodes = frozenset(map(self.map_label, self.data.labels))
        return Claims(nodes, frozenset(map(self.map_link, self.data.links)))
