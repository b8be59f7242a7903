"""Sample a live graph's labels, relationships, keys and properties."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from graphstore.gateway import Gateway, Row
from graphstore.schema import LABELS, NodeSet

Pattern = tuple[str, str, str]
"""The start label, the type and the end label of some relationships, in the graph's own names."""
NUMBER_TYPES = frozenset({"INTEGER", "FLOAT"})
CONVERTIBLE_TIME_TYPES = NUMBER_TYPES | {"STRING", "DATE", "LOCAL DATETIME"}


@dataclass(frozen=True)
class PropertyStats:
    types: frozenset[str] = frozenset()
    count: int = 0
    distinct_count: int = 0
    mean_size: float = 0.0
    """The mean length of text, or the mean of numbers."""


@dataclass(frozen=True)
class SampleStats:
    count: int
    properties: dict[str, PropertyStats]

    def __getitem__(self, name: str) -> PropertyStats:
        return self.properties.get(name, PropertyStats())


@dataclass
class GraphInspector:
    gateway: Gateway
    sample_size: int = 5000

    def sample_nodes(self, label: str) -> SampleStats:
        return _summarize_sample(self._read_rows("node_properties", {"Node": label}))

    def sample_relationships(self, pattern: Pattern) -> SampleStats:
        return _summarize_sample(self._read_rows("link_properties", _bind_pattern(pattern)))

    def count_relationships(self, pattern: Pattern) -> int:
        return self._read_rows("link_count", _bind_pattern(pattern))[0]["count"]

    def read_key_stats(self, nodes: NodeSet) -> Row:
        is_unique = self.indexes.get((nodes.label, nodes.key), False)
        return self._read_rows("keys", nodes.bind_placeholder("Node"), unique=is_unique)[0]

    def has_integer_keys(self, nodes: NodeSet) -> bool:
        rows = self._read_rows("one_key", nodes.bind_placeholder("Node"))
        return any(isinstance(row["key"], int) for row in rows)

    def find_key(self, label: str) -> str | None:
        """Return the key in walklore.toml, else the standard key, else a unique or indexed one."""
        schema = self.gateway.schema
        if label in schema.keys:
            return schema.keys[label]
        indexed = [name for owner, name in self.indexes if owner == label]
        for standard in map(schema.get_node_set, LABELS):
            if standard.label == label and standard.key in indexed:
                return standard.key
        if indexed and self.indexes[label, indexed[0]]:
            return indexed[0]
        sample = self.sample_nodes(label)
        return min(
            (
                name
                for name, stats in sample.properties.items()
                if stats.distinct_count == sample.count and stats.types in ({"INTEGER"}, {"STRING"})
            ),
            key=lambda name: (name not in indexed, not name.lower().endswith("id"), name),
            default=None,
        )

    def read_outline(self) -> Row:
        """Return the `nodes` and `relationships` of the server's schema visualization."""
        return self._read_rows("outline", {})[0]

    @cached_property
    def indexes(self) -> dict[tuple[str, str], bool]:
        """Whether each indexed label and property is also unique. The unique ones come first."""
        rows = self._read_rows("key_indexes", {})
        return {(row["label"], row["property"]): row["unique"] for row in rows}

    @cached_property
    def property_names(self) -> frozenset[str]:
        return frozenset(self._read_rows("property_names", {})[0]["names"])

    @cached_property
    def relationship_samples(self) -> dict[Pattern, SampleStats]:
        """The most frequent first, without walklore's own outputs, which no learner reads."""
        outline = self.read_outline()
        labels = {node.element_id: node["name"] for node in outline["nodes"]}
        patterns = {
            (labels[link.start_node.element_id], link.type, labels[link.end_node.element_id])
            for link in outline["relationships"]
        }
        return {
            pattern: sample
            for pattern in sorted(sorted(patterns), key=self.count_relationships, reverse=True)
            if (sample := self.sample_relationships(pattern)).count and not sample["runId"].count
        }

    def _read_rows(self, name: str, placeholders: dict[str, str], **values: Any) -> list[Row]:
        query = self.gateway.schema.add_names(placeholders).load_query(f"schema/{name}")
        return self.gateway.read_rows(query, {"sample": self.sample_size, **values})


def _summarize_sample(rows: list[Row]) -> SampleStats:
    """`rows` has one row per property and type, and those with no name count the elements."""
    properties: dict[str, PropertyStats] = {}
    for row in sorted((r for r in rows if r["name"] is not None), key=lambda r: r["name"]):
        stats = properties.get(row["name"], PropertyStats())
        properties[row["name"]] = PropertyStats(
            stats.types | {row["type"]},
            stats.count + row["count"],
            stats.distinct_count + row["different"],
            row["size"] or stats.mean_size,
        )
    return SampleStats(sum(row["count"] for row in rows if row["name"] is None), properties)


def _bind_pattern(pattern: Pattern) -> dict[str, str]:
    return dict(zip(("Source", "LINK", "Target"), pattern, strict=True))
