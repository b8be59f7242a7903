"""Draw meta-path walks inside the database."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from graphstore.gateway import Gateway
from graphstore.introspection import GraphInspector
from graphstore.walks import draw_walks, get_target_nodes
from learners import metapath
from learners.camel.paths import parse_letter_path
from walklore.errors import WalkloreError
from walklore.query_runner import convert_keys

MAX_WALK_STEPS = 1000
MAX_TOTAL_STEPS = 10_000_000


def draw_meta_path_walks(
    gateway: Gateway,
    path: str,
    starts: Sequence[Any],
    walk_count: int,
    step_count: int,
    before: int | None,
    seed: int,
) -> pd.DataFrame:
    if not (
        1 <= step_count <= MAX_WALK_STEPS
        and 1 <= len(starts) * walk_count * step_count <= MAX_TOTAL_STEPS
    ):
        raise WalkloreError(
            f"Ask for 1 to {MAX_WALK_STEPS:,} steps a walk, and 1 to {MAX_TOTAL_STEPS:,} in all."
        )
    hops = build_hops(gateway, path)
    starts = [
        key
        for key in convert_keys(gateway, get_target_nodes(hops[-1]), starts)
        for _ in range(walk_count)
    ]
    return draw_walks(gateway, hops, starts, step_count, before, seed)


def build_hops(gateway: Gateway, path: str) -> list[dict[str, Any]]:
    """Return the steps of a Cypher pattern or of letters, in the form that the queries take."""
    try:
        return (_convert_pattern if "(" in path else _convert_letters)(gateway, path)
    except ValueError as error:
        raise WalkloreError(f"{path!r} cannot be walked: {error}.") from None


def _convert_letters(gateway: Gateway, letters: str) -> list[dict[str, Any]]:
    schema = gateway.schema
    return [
        {
            "type": schema[step.relationship],
            "outgoing": step.outgoing != (step.relationship in schema.reversed_types),
            "optional": step.optional,
            "label": schema[step.target],
            "key": schema.get_node_set(step.target).key,
            "nodeTime": step.node_time and schema[f"{step.target}.{step.node_time}"],
            "relationshipTime": step.relationship_time
            and schema[f"{step.relationship}.{step.relationship_time}"],
        }
        for step in parse_letter_path(letters.upper())
    ]


def _convert_pattern(gateway: Gateway, pattern: str) -> list[dict[str, Any]]:
    path = metapath.parse_meta_path(pattern)
    inspector = GraphInspector(gateway)
    keys = {label: inspector.find_key(label) for label in {step.target for step in path}}
    if unknown := [label for label, key in keys.items() if key is None]:
        raise ValueError(f"the graph has no {unknown[0]} nodes with a key")
    return [
        {"type": s.relationship, "outgoing": s.outgoing, "label": s.target, "key": keys[s.target]}
        for s in path
    ]
