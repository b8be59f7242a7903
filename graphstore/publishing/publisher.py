"""Change which run is live, in an order that always leaves readers one whole run.

The run node names the property that readers use. A first run is written to `<model>Embedding`. A
later one is written to `<model>EmbeddingStaged` first, and readers use that copy while the main one
is rewritten. No step writes another run into the copy that is being read, so after a crash at any
step readers have a whole run, and publishing again completes the switch.
"""

import json
import time
from collections.abc import Callable, Container, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from graphstore import Progress, StoreError
from graphstore.gateway import Gateway, Row
from graphstore.publishing.lock import PublicationLock
from graphstore.publishing.outputs import RunOutputs
from graphstore.publishing.state import (
    Claims,
    PublicationState,
    find_name_conflicts,
    get_vector_properties,
    read_publication_state,
)
from graphstore.publishing.writer import OutputWriter
from graphstore.schema import NodeSet

READER_TIMEOUT_SECONDS = 60
"""How long a query that began before a switch may keep reading the old copy."""
HISTORY_LENGTH = 4
"""The live run, and those that can be rolled back to."""
LARGE_INDEX_SIZE = 20_000
INDEX_MERGE_PERIOD = timedelta(hours=6)
"""Neo4j merges an index's segments long after it is written. Dropping it waits for that, and blocks
applications' transactions. So a large staged index is emptied, and dropped after this period."""

Summary = Mapping[str, Any]


class Publisher:
    def __init__(self, gateway: Gateway, model: str, progress: Progress) -> None:
        self._gateway = gateway
        self._model = model
        self._lock = PublicationLock(gateway, model, progress)
        self._writer = OutputWriter(gateway, self._lock, progress)
        self._main, self._staged = get_vector_properties(model)

    def publish_run(self, outputs: RunOutputs, summary: Summary) -> list[Row]:
        """Make the run live. Return for each output the counts written, unchanged and skipped."""
        with self._lock.hold_lease():
            state = read_publication_state(self._gateway, self._model)
            earlier_runs = [run_id for run_id in state.history if run_id != outputs.run_id]
            return self._switch_run(state, outputs, summary, earlier_runs)

    def roll_back_run(self, load_run: Callable[[str], tuple[RunOutputs, Summary]]) -> str:
        """Publish the previous run and return its id. The live run is removed from the history."""
        with self._lock.hold_lease():
            state = read_publication_state(self._gateway, self._model)
            if not (run_id := state.get_previous_run()):
                raise StoreError(
                    f"{self._model} has no earlier published run: `walklore unpublish` removes it."
                )
            earlier_runs = list(state.history[: state.history.index(run_id)])
            self._switch_run(state, *load_run(run_id), earlier_runs)
        return run_id

    def refresh_run(self, outputs: RunOutputs) -> list[Row]:
        """Update the live run in place, which is safe because it stays the same run."""
        with self._lock.hold_lease():
            state = read_publication_state(self._gateway, self._model)
            if state.run_id != outputs.run_id or (name := state.vector_property) is None:
                raise StoreError("Another run was published meanwhile: run this again.")
            self._claim_names(state, outputs)
            receipt = []
            for nodes, vectors in outputs.vectors.items():
                receipt.append(self._writer.write_vectors(nodes, name, vectors, outputs.run_id))
                self._writer.remove_vectors(nodes, name, outputs.run_id, set(vectors.keys))
                self._writer.build_index(nodes, name, vectors.values.shape[1])
            for links, rows in outputs.links.items():
                receipt.append(self._writer.write_links(links, rows, outputs.run_id))
                self._writer.remove_links(links, outputs.run_id, set(rows.iloc[:, 0]))
            self._update_run_node(refreshedAt=datetime.now(UTC))
        return receipt

    def unpublish_model(self) -> None:
        with self._lock.hold_lease():
            claims = read_publication_state(self._gateway, self._model).claims
            self._redirect_readers(None, None, {})
            self._remove_outputs(claims, (self._staged, self._main), kept_run="")
            self._update_run_node(claims=None, history=None)

    def _switch_run(
        self,
        state: PublicationState,
        outputs: RunOutputs,
        summary: Summary,
        earlier_runs: list[str],
    ) -> list[Row]:
        claims = self._claim_names(state, outputs)
        run_id = outputs.run_id
        if state.vector_property == self._staged:  # A crash may have left readers on the main copy.
            self._wait_for_readers()
        elif state.published_at and datetime.now(UTC) - state.published_at > INDEX_MERGE_PERIOD:
            for nodes in state.claims.nodes:  # Building an index is faster than writing into one.
                self._writer.drop_index(nodes, self._staged)
        link_receipt = [self._writer.write_links(*item, run_id) for item in outputs.links.items()]
        for name in (
            (self._staged, self._main) if state.vector_property == self._main else (self._main,)
        ):
            vector_receipt = self._write_copy(name, outputs, state.claims)
            if not any(row["written"] + row["unchanged"] for row in vector_receipt):
                raise StoreError(
                    f"None of the nodes of run {run_id} is in this graph: "
                    "ingest its data, or train again."
                )
            self._redirect_readers(name, run_id, summary)
        large = {nodes for nodes, v in outputs.vectors.items() if len(v.keys) > LARGE_INDEX_SIZE}
        self._remove_outputs(state.claims | claims, (self._staged,), run_id, kept_indexes=large)
        history = [*earlier_runs, run_id][-HISTORY_LENGTH:]
        self._update_run_node(claims=claims.format_json(), history=history)
        return vector_receipt + link_receipt

    def _claim_names(self, state: PublicationState, outputs: RunOutputs) -> Claims:
        claims = Claims(frozenset(outputs.vectors), frozenset(outputs.links))
        if conflicts := find_name_conflicts(self._gateway, self._model, claims):
            raise StoreError(conflicts[0])
        self._update_run_node(claims=(state.claims | claims).format_json())
        return claims

    def _write_copy(self, name: str, outputs: RunOutputs, previous_claims: Claims) -> list[Row]:
        """Make the property `name`, which nobody is reading, hold this run's vectors only."""
        for nodes in previous_claims.nodes - outputs.vectors.keys():
            self._writer.drop_index(nodes, name)
            self._writer.remove_vectors(nodes, name)
        receipt = []
        for nodes, vectors in outputs.vectors.items():
            index = self._writer.read_index_state(nodes, name)
            if index and index["dimensions"] != vectors.values.shape[1]:
                self._writer.drop_index(nodes, name)
            receipt.append(self._writer.write_vectors(nodes, name, vectors, outputs.run_id))
            self._writer.remove_vectors(nodes, name, outputs.run_id)
            self._writer.build_index(nodes, name, vectors.values.shape[1])
        return receipt

    def _remove_outputs(
        self,
        claims: Claims,
        vector_properties: tuple[str, ...],
        kept_run: str,
        kept_indexes: Container[NodeSet] = (),
    ) -> None:
        for nodes in claims.nodes:
            for name in vector_properties:
                if nodes not in kept_indexes:
                    self._writer.drop_index(nodes, name)
                self._writer.remove_vectors(nodes, name)
        for links in claims.links:
            self._writer.remove_links(links, kept_run)
            self._writer.remove_targets(links)

    def _redirect_readers(self, name: str | None, run_id: str | None, summary: Summary) -> None:
        values = {"property": name, "run": run_id, "summary": json.dumps(summary)}
        self._lock.write_queries(
            [self._gateway.schema.load_query("publish/redirect_readers")], values
        )
        self._wait_for_readers()

    def _wait_for_readers(self) -> None:
        query = self._gateway.schema.load_query("publish/readers")
        deadline = time.monotonic() + READER_TIMEOUT_SECONDS
        readers = {row["id"] for row in self._gateway.read_rows(query)}
        while readers and time.monotonic() < deadline:
            self._writer.wait_poll_interval("Waiting for queries that began earlier", 0, None)
            readers &= {row["id"] for row in self._gateway.read_rows(query)}

    def _update_run_node(self, **properties: Any) -> None:
        query = self._gateway.schema.load_query("publish/record")
        self._lock.write_queries([query], {"notes": properties})
