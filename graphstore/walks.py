"""Advance many walks through the database together, with short queries for each step.

explore/meta_path_walks.cypher draws the same walks in one statement, which can be pasted but holds
them all on the server's heap.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphstore.garbage_collection import defer_garbage_collection
from graphstore.gateway import Gateway
from graphstore.schema import NodeSet

WALKS_PER_CHUNK = 200_000
NODES_PER_QUERY = 3000
THREAD_COUNT = 3
PRIME = 2**31 - 1

Hop = Mapping[str, Any]
"""A step, in the form that meta_path_walks.cypher takes."""


def get_target_nodes(hop: Hop) -> NodeSet:
    return NodeSet("", hop["label"], hop["key"])


@defer_garbage_collection()
def draw_walks(
    gateway: Gateway,
    path: Sequence[Hop],
    starts: Sequence[Any],
    step_count: int,
    before: int | None,
    seed: int,
) -> pd.DataFrame:
    """Return a walk from each of `starts` that is in the graph, numbered by its index there."""
    query = gateway.schema.bind_nodes(get_target_nodes(path[-1])).load_query("extract/walk_starts")
    rows: list[tuple[int, list[Any]]] = []
    for first in range(0, len(starts), WALKS_PER_CHUNK):
        keys = pd.Series(starts[first : first + WALKS_PER_CHUNK], dtype=object)
        keys = keys[keys.isin(gateway.read_rows(query, {"keys": keys.unique()})[0]["keys"])]
        walk_indices = first + keys.index.to_numpy()
        walks = np.tile(keys.to_numpy(), (step_count + 1, 1))
        lengths = np.ones(len(keys), int)
        active = np.arange(len(keys))
        for step in range(step_count):
            hop = path[step % len(path)]
            moved, targets = _advance_walks(
                gateway,
                get_target_nodes(path[(step - 1) % len(path)]),
                hop,
                walks[step, active],
                _hash_random_numbers(seed, walk_indices[active], step),
                before,
            )
            walks[step + 1] = walks[step]
            walks[step + 1, active[moved]] = targets
            active = active if hop.get("optional") else active[moved]
            lengths[active] += 1
        nodes = (walk[:length] for walk, length in zip(walks.T.tolist(), lengths, strict=True))
        rows += zip(walk_indices.tolist(), nodes, strict=True)
    return pd.DataFrame(rows, columns=["walk", "nodes"])


def _hash_random_numbers(seed: int, walk_indices: NDArray[Any], step: int) -> NDArray[Any]:
    """Cypher's rand() takes no seed, so the three arguments are hashed by repeated squaring."""
    x: Any = 1
    for term in (abs(seed) % PRIME, walk_indices, step, 1, 2):
        x = (x * x + x * 48271 + term * 69621 + 12345) % PRIME
    return x


def _advance_walks(
    gateway: Gateway,
    source: NodeSet,
    hop: Hop,
    current_keys: NDArray[Any],
    random_numbers: NDArray[Any],
    before: int | None,
) -> tuple[NDArray[Any], list[Any]]:
    """Return the indices of the walks whose node has a neighbour, and their next keys."""
    groups, keys = pd.factorize(current_keys)
    order = groups.argsort()
    group_starts = np.append(0, np.bincount(groups).cumsum())
    schema = gateway.schema.bind_nodes(source, "Source").bind_nodes(get_target_nodes(hop), "Target")
    query = schema.add_names({"LINK": hop["type"]}).load_query("extract/walk_step")

    def query_chunk(first: int) -> tuple[NDArray[Any], list[Any]]:
        chunk = keys[first : first + NODES_PER_QUERY]
        starts = group_starts[first : first + NODES_PER_QUERY + 1]
        values = {
            "keys": chunk,
            "groups": {str(key): index for index, key in enumerate(chunk)},
            **hop,
            "starts": starts - starts[0],
            "draws": random_numbers[order[starts[0] : starts[-1]]],
            "before": before,
        }
        (row,) = gateway.read_rows(query, values)
        ranges = map(range, starts[row["groups"]], starts[1:][row["groups"]], strict=True)
        return order[np.fromiter(chain.from_iterable(ranges), int)], list(chain(*row["picks"]))

    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        chunks = pool.map(query_chunk, range(0, len(keys) or 1, NODES_PER_QUERY))
        moved, targets = zip(*chunks, strict=True)
    return np.concatenate(moved), list(chain.from_iterable(targets))
