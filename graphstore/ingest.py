"""Load files into the graph. Every row is validated before the first is written."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from graphstore import Progress, StoreError, queries
from graphstore.events import EventWriter
from graphstore.garbage_collection import defer_garbage_collection
from graphstore.gateway import Gateway, QueryResult
from graphstore.introspection import GraphInspector
from graphstore.kinds import DataKind
from graphstore.readers.reader import Reader, Source
from graphstore.spool import EventSpool, NodeSpool

Counts = dict[str, Counter[str]]
"""For each label and relationship type, how many were created, matched and removed."""


def ingest_sources(
    kind: DataKind,
    reader: Reader,
    sources: Sequence[Source],
    connect: Callable[[], Gateway],
    spool_directory: Path,
    progress: Progress,
) -> Counts:
    columns = {c for name in kind.statements for c in queries.read_query(f"ingest/{name}").examples}
    with (
        tempfile.TemporaryDirectory(dir=spool_directory, prefix=".", suffix=".draft") as directory,
        closing(NodeSpool(Path(directory, "nodes"), sorted(columns), kind.key)) as nodes,
        defer_garbage_collection(),
        ThreadPoolExecutor(1) as background,
    ):
        events = EventSpool(Path(directory, "events"))
        row_count = 0
        for index, batch in enumerate(b for source in sources for b in reader.read_batches(source)):
            if index == 1:  # For a long file, detect an unreachable server early.
                background.submit(_warm_query_plans, connect(), kind)
            nodes.add_nodes(batch)
            for label, get_keys in kind.labels.items():
                nodes.add_keys(label, get_keys(batch))
            if kind.events:
                events.add_events(batch, kind.key, len(reader.files))
            if any(batch.get("event_id", ())):
                nodes.add_event_owners(batch["event_id"], batch["user_id"])
            progress("Checking rows", row_count := row_count + len(batch[kind.key]), None)

        gateway = connect()
        key_counts = Counter(nodes.count_keys())
        _prepare_graph(gateway, kind)
        initial_counts = _count_nodes(gateway, kind)
        counts = _write_nodes(gateway, kind, nodes, progress)
        if kind.events:
            writer = EventWriter(gateway, kind.events)
            counts[kind.events.relationship] = writer.write_events(events, nodes, progress)
    node_counts = {}
    for label, count in _count_nodes(gateway, kind).items():
        created = min(max(count - initial_counts[label], 0), key_counts[label])
        node_counts[label] = Counter(created=created, matched=key_counts[label] - created)
    return {gateway.schema[name]: counter for name, counter in (node_counts | counts).items()}


def _warm_query_plans(gateway: Gateway, kind: DataKind) -> None:
    """A server that has just started takes seconds for its first plans. This writes nothing."""
    for name in (*kind.statements, *(["event_users", "events"] if kind.events else [])):
        query = gateway.schema.load_query(f"ingest/{name}")
        gateway.execute_cypher(f"EXPLAIN {query.text}", query.examples, write=True)


def _prepare_graph(gateway: Gateway, kind: DataKind) -> None:
    """Refuse a graph whose types differ from those that ingest stores, and make keys unique."""
    schema = gateway.schema
    inspector = GraphInspector(gateway)
    if kind.events and f"{kind.events.relationship}.time" in schema.converted_times:
        raise StoreError(
            "ingest stores times as datetimes, and walklore.toml says that this graph's are not: "
            "load it with your own tools."
        )
    for nodes in map(schema.get_node_set, kind.labels):
        if inspector.has_integer_keys(nodes):
            raise StoreError(
                f"ingest stores ids as text, and this graph's {nodes.label}.{nodes.key} are "
                "integers: load it with your own tools."
            )
    for nodes in map(schema.get_node_set, kind.labels):
        if (nodes.label, nodes.key) not in inspector.indexes:
            gateway.write_queries([schema.bind_nodes(nodes).load_query("schema/unique_key")])


def _write_nodes(gateway: Gateway, kind: DataKind, spool: NodeSpool, progress: Progress) -> Counts:
    counts: Counts = defaultdict(Counter)

    def add_counts(relationship: str | None, result: QueryResult) -> None:
        if relationship:
            counts[relationship].update(
                created=result.counters.relationships_created,
                removed=result.counters.relationships_deleted,
            )

    statements = [gateway.schema.load_query(f"ingest/{name}") for name in kind.statements]
    node_count = spool.count_keys()[label := next(iter(kind.labels))]
    for index, batch in enumerate(spool.iterate_nodes(label, kind.write_batch_size)):
        progress(f"Writing {label} nodes", index * kind.write_batch_size, node_count)
        for pair in zip(
            kind.statements.values(), gateway.write_queries(statements, batch), strict=True
        ):
            add_counts(*pair)
    for name, relationship in kind.deferred_statements.items():
        progress(f"Linking {name}", 0, None)
        keys = gateway.read_rows(gateway.schema.load_query(f"ingest/resolvable_{name}"))[0]["keys"]
        query = gateway.schema.load_query(f"ingest/{name}")
        for start in range(0, len(keys), kind.write_batch_size):
            values = {"keys": keys[start : start + kind.write_batch_size]}
            add_counts(relationship, gateway.write_queries([query], values)[0])
    return counts


def _count_nodes(gateway: Gateway, kind: DataKind) -> dict[str, int]:
    counts = {}
    for nodes in map(gateway.schema.get_node_set, kind.labels):
        query = gateway.schema.bind_nodes(nodes).load_query("schema/node_count")
        counts[nodes.name] = gateway.read_rows(query)[0]["count"]
    return counts
