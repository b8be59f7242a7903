"""Check that a graph has what a query expects, before a long job begins."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from graphstore import StoreError
from graphstore.gateway import Gateway, Parameters
from graphstore.introspection import (
    CONVERTIBLE_TIME_TYPES,
    NUMBER_TYPES,
    GraphInspector,
    Pattern,
    SampleStats,
)
from graphstore.queries import Query
from graphstore.schema import LABELS, RELATIONSHIPS, NodeSet, quote_name

SAMPLE_SIZE = 200_000
"""The relationships of a type whose properties are checked. Keys are checked on every node."""
MAX_UNINDEXED_NODES = 2000
"""Up to this count, a label scan for each published key takes only seconds."""


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "warning", "failure"]
    subject: str
    detail: str


class GraphChecker:
    """It records the counts that it reads, for an estimate of what training will need."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._schema = gateway.schema
        self._inspector = GraphInspector(gateway, SAMPLE_SIZE)
        self.node_counts: dict[NodeSet, int] = {}
        self.relationship_counts: dict[Pattern, int] = {}

    def check_nodes(self, nodes: NodeSet, is_published: bool) -> Iterator[Finding]:
        label, key = nodes.label, nodes.key
        stats = self._inspector.read_key_stats(nodes)
        is_unique = self._inspector.indexes.get((label, key))
        self.node_counts[nodes] = count = stats["nodes"]
        advice = "or name another key in walklore.toml"
        if not count:
            if label != nodes.name:
                yield _create_failure(
                    label, f"No node has the label {label}: correct walklore.toml"
                )
        elif missing_count := count - stats["keyed"]:
            cause = f"{missing_count:,} of {count:,} {label} nodes have no {key}"
            yield _create_failure(label, f"{cause}: give each one, {advice}")
        elif stats["types"] not in (["STRING"], ["INTEGER"]):
            cause = f"{label}.{key} holds {' and '.join(sorted(stats['types']))} values"
            yield _create_failure(label, f"{cause}: make them all text or all integers, {advice}")
        elif not is_unique and (duplicate_count := count - stats["different"]):
            cause = f"{duplicate_count:,} {label} nodes repeat another's {key}"
            yield _create_failure(label, f"{cause}: merge them, {advice}")
        elif is_unique is None and is_published:
            yield Finding(
                "failure" if count > MAX_UNINDEXED_NODES else "warning",
                label,
                f"{label}.{key} has no index, which publishing needs to be quick: run CREATE "
                f"CONSTRAINT FOR (n:{quote_name(label)}) REQUIRE n.{quote_name(key)} IS UNIQUE.",
            )
        else:
            yield Finding("ok", label, f"{count:,} nodes, told apart by {key}.")
        if count and nodes.name in LABELS and nodes == self._schema.get_node_set(nodes.name):
            yield from self._check_mapped_properties(nodes.name, LABELS[nodes.name][1:])

    def check_relationships(self, pattern: Pattern, standard_type: str | None) -> Iterator[Finding]:
        """`standard_type` is the standard type that is mapped to `pattern`, if there is one."""
        start, name, end = pattern
        sample = self._inspector.sample_relationships(pattern)
        text = f"(:{start})-[:{name}]->(:{end})"
        if not sample.count:
            if start != end and self._inspector.sample_relationships((end, name, start)).count:
                fix = (
                    f"change `reversed` under [{standard_type}]"
                    if standard_type
                    else "turn its arrow"
                )
                yield _create_failure(name, f"The graph has {text} the other way round only: {fix}")
            elif standard_type != name and not (standard_type and self._has_type(name)):
                yield _create_failure(name, f"The graph has no {text}: correct its names")
            return
        if sample["runId"].count:
            yield _create_failure(
                name, f"{name} holds walklore's own predictions: learn from another"
            )
        self.relationship_counts[pattern] = count = (
            sample.count
            if sample.count < SAMPLE_SIZE
            else self._inspector.count_relationships(pattern)
        )
        yield Finding("ok", name, f"{count:,} of {text}.")
        if standard_type:
            yield from self._check_mapped_properties(standard_type, RELATIONSHIPS[standard_type])
            yield from self._check_values(standard_type, sample)

    def has_rows(self, query: Query, parameters: Parameters) -> bool:
        """Return whether `query` has a row. Raise StoreError if it fails or lacks a column."""
        rows = self._gateway.read_rows(query.limit_to_first_row(), parameters)
        if rows and (missing := set(query.columns) - rows[0].keys()):
            raise StoreError(f"The query {query.name} must also return {min(missing)}.")
        return bool(rows)

    def check_opt_out(self) -> Iterator[Finding]:
        if (
            name := self._schema.opt_out
        ) != "optOut" and name not in self._inspector.property_names:
            yield Finding("warning", "opt-out", f"No node has ever had {name}: check its spelling.")

    def check_write_access(self) -> Finding:
        try:
            self._gateway.try_write(self._schema.load_query("schema/write_access"))
        except StoreError as error:
            detail = f"This login cannot write, so train with --no-publish. {error}"
            return Finding("failure", "write access", detail)
        return Finding("ok", "write access", "This login can write.")

    def _has_type(self, name: str) -> bool:
        """IN_CATEGORY may be mapped for POIs, in a graph whose items have no categories."""
        patterns = GraphInspector(self._gateway, sample_size=1).relationship_samples
        return any(pattern[1] == name for pattern in patterns)

    def _check_mapped_properties(
        self, owner: str, properties: tuple[str, ...]
    ) -> Iterator[Finding]:
        for name in properties:
            mapped = self._schema[f"{owner}.{name}"]
            if mapped != name and mapped not in self._inspector.property_names:
                fix = f"correct {name} under [{owner}] in walklore.toml"
                yield _create_failure(
                    self._schema[owner], f"The graph has no property {mapped}: {fix}"
                )

    def _check_values(self, standard_type: str, sample: SampleStats) -> Iterator[Finding]:
        name = self._schema[standard_type]
        properties = RELATIONSHIPS[standard_type]
        section = f"under [{standard_type}] in walklore.toml"
        time, position, rating = (
            sample[self._schema[f"{standard_type}.{key}"]] for key in ("time", "position", "rating")
        )
        is_converted = f"{standard_type}.time" in self._schema.converted_times
        invalid = time.types - {"ZONED DATETIME", *(CONVERTIBLE_TIME_TYPES if is_converted else ())}
        if "time" in properties and invalid:
            fix = (
                "set convert_time = true"
                if invalid <= CONVERTIBLE_TIME_TYPES
                else "name another time"
            )
            cause = f"The times of {name} are {min(invalid)} values, not datetimes"
            yield _create_failure(name, f"{cause}: {fix} {section}")
        if "rating" in properties and not (
            rating.count and rating.types <= NUMBER_TYPES | {"STRING"}
        ):
            fix = f"name their property as rating {section}"
            yield _create_failure(name, f"{name} has no numbers for ratings: {fix}")
        untimed_count = sample.count - max(time.count, position.count * ("position" in properties))
        if standard_type in ("INTERACTED", "CHECKED_IN") and untimed_count:
            cause = f"{untimed_count:,} of {sample.count:,} {name} that were looked at have no time"
            effect = "are left out" if standard_type == "CHECKED_IN" else "count as the earliest"
            yield Finding("warning", name, f"{cause}, and {effect}.")


def _create_failure(subject: str, detail: str) -> Finding:
    return Finding("failure", subject, f"{detail}.")
