"""Write and remove one copy of a model's outputs, in short transactions under its lock."""

import time
from collections import Counter
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

import neo4j
import numpy as np
import pandas as pd

from graphstore import Progress, StoreError
from graphstore.gateway import Gateway, Row
from graphstore.publishing.batches import write_batches
from graphstore.publishing.lock import PublicationLock
from graphstore.publishing.outputs import LinkSet, NodeVectors
from graphstore.publishing.state import bind_vector_property
from graphstore.queries import Query
from graphstore.schema import NodeSet, Schema

VECTOR_THREAD_COUNT = 2
"""Vectors go to different nodes, so one batch can be serialized while another is stored."""
STAGED_EF_CONSTRUCTION = 32
"""For the staged index, which is read only for minutes. Neo4j's default is 100."""
OWNED_LABELS = ("WalkloreGuess",)
"""The only nodes that publishing creates, besides the run node."""


class OutputWriter:
    """In every method, `name` is the vector property."""

    def __init__(self, gateway: Gateway, lock: PublicationLock, progress: Progress) -> None:
        self._gateway = gateway
        self._lock = lock
        self._progress = progress
        self._write_batches = partial(write_batches, lock, progress)

    def write_vectors(self, nodes: NodeSet, name: str, vectors: NodeVectors, run_id: str) -> Row:
        """Write the vectors that are finite and not zero, and return a row of the receipt."""
        usable = np.flatnonzero(np.isfinite(vectors.values).all(1) & vectors.values.any(1))
        schema = bind_vector_property(self._gateway.schema, nodes, name)
        counts = self._write_batches(
            f"Writing {nodes.label} vectors",
            schema.load_query("publish/write_vectors"),
            len(usable),
            # The vectors stay an array: the driver computes the repr of a list, which is slow.
            lambda rows: {
                "keys": [vectors.keys[index] for index in usable[rows]],
                "vectors": vectors.values[usable[rows]],
                "property": name,
                "run": run_id,
            },
            VECTOR_THREAD_COUNT,
        )
        node_count = self._gateway.read_rows(schema.load_query("schema/node_count"))[0]["count"]
        missing_count = max(0, node_count - counts["found"])
        return _build_receipt(f"{nodes.label}.{name}", counts, len(vectors.keys), missing_count)

    def write_links(self, links: LinkSet, rows: pd.DataFrame, run_id: str) -> Row:
        schema = links.bind_schema(self._gateway.schema)
        if links.target.label in OWNED_LABELS:
            targets = {"targets": rows.iloc[:, 1].unique().tolist()}
            self._lock.write_queries([schema.load_query("publish/create_targets")], targets)
        source_indices, sources = pd.factorize(rows.iloc[:, 0])
        rows = rows.iloc[source_indices.argsort(kind="stable")]
        starts = np.append(0, np.bincount(source_indices).cumsum())

        def build_parameters(batch: slice) -> Row:
            batch_rows = rows.iloc[starts[batch.start] : starts[batch.stop]]
            return {
                "sources": sources[batch].tolist(),
                "starts": starts[batch.start : batch.stop + 1] - starts[batch.start],
                "targets": batch_rows.iloc[:, 1].to_numpy(object),
                "properties": np.array(batch_rows.iloc[:, 2:].to_dict("records"), object),
                "run": run_id,
            }

        query = schema.load_query("publish/write_links")
        counts = self._write_batches(f"Writing {links.type}", query, len(sources), build_parameters)
        return _build_receipt(links.type, counts, len(rows))

    def remove_vectors(
        self,
        nodes: NodeSet,
        name: str,
        kept_run: str = "",
        kept_keys: Collection[Any] | None = None,
    ) -> None:
        """Remove the vectors of other runs and, if `kept_keys` is given, of other keys."""
        schema = bind_vector_property(self._gateway.schema, nodes, name)
        self._remove_outputs(schema, "vectors", kept_run, kept_keys)

    def remove_links(
        self, links: LinkSet, kept_run: str = "", kept_keys: Collection[Any] | None = None
    ) -> None:
        """As `remove_vectors`, where `kept_keys` are those of the source nodes."""
        self._remove_outputs(links.bind_schema(self._gateway.schema), "links", kept_run, kept_keys)

    def remove_targets(self, links: LinkSet) -> None:
        if links.target.label in OWNED_LABELS:
            schema = links.bind_schema(self._gateway.schema)
            self._lock.write_queries([schema.load_query("publish/remove_targets")])

    def read_index_state(self, nodes: NodeSet, name: str) -> Row | None:
        query = self._gateway.schema.load_query("publish/index_state")
        return next(iter(self._gateway.read_rows(query, {"index": name + nodes.name})), None)

    def build_index(self, nodes: NodeSet, name: str, dimensions: int) -> None:
        self._change_index(
            bind_vector_property(self._gateway.schema, nodes, name).load_query(
                "schema/vector_index"
            ),
            {"index": name + nodes.name, "dimensions": dimensions}
            | ({"effort": STAGED_EF_CONSTRUCTION} if name.endswith("Staged") else {}),
        )
        while (state := self.read_index_state(nodes, name)) and state["state"] == "POPULATING":
            self.wait_poll_interval(f"Indexing {nodes.label} vectors", int(state["percent"]), 100)
        if not state or state["state"] != "ONLINE":
            self.drop_index(nodes, name)
            raise StoreError(
                f"Neo4j could not build the index {name + nodes.name}: "
                "see its debug.log, then publish again."
            )

    def drop_index(self, nodes: NodeSet, name: str) -> None:
        query = self._gateway.schema.load_query("schema/drop_index")
        self._change_index(query, {"index": name + nodes.name})

    def wait_poll_interval(self, label: str, done: int, total: int | None) -> None:
        """Report progress, keep the lease, and sleep."""
        self._progress(label, done, total)
        self._lock.renew_lease()
        time.sleep(0.05)

    def _remove_outputs(
        self, schema: Schema, kind: str, kept_run: str, kept_keys: Collection[Any] | None
    ) -> None:
        def collect_ids(records: Iterable[neo4j.Record]) -> list[str]:
            ids: list[str] = []
            for element_ids, key, is_stale in records:
                self._lock.renew_lease()
                ids.extend(element_ids if is_stale or key not in (kept_keys or ()) else ())
            return ids

        ids = self._gateway.scan_records(
            schema.load_query(f"publish/marked_{kind}"),
            {"keep": kept_run, "all": kept_keys is not None},
            collect_ids,
        )
        query = schema.load_query(f"publish/remove_{kind}")
        self._write_batches(
            f"Removing old {kind}", query, len(ids), lambda rows: {"ids": ids[rows]}
        )

    def _change_index(self, query: Query, values: Row) -> None:
        # Neo4j allows no write in a schema transaction, so the lease is checked before it.
        self._lock.write_queries([])
        self._gateway.write_queries([query], values)


def _build_receipt(
    output: str, counts: Counter[str], row_count: int, missing_count: int = 0
) -> Row:
    return {
        "output": output,
        "written": counts["changed"],
        "unchanged": counts["found"] - counts["changed"],
        "skipped": row_count - counts["found"],
        "without_vector": missing_count,
    }
