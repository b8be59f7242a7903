"""The publisher's protocol, step by step, on generated outputs."""

import numpy as np
import pandas as pd
import pytest
from graph_state import dump_graph, list_indexes
from in_memory import ignore_progress

from graphstore import StoreError
from graphstore.gateway import TransactionMemoryError
from graphstore.publishing import batches, lock, writer
from graphstore.publishing.outputs import LinkSet, NodeVectors, RunOutputs
from graphstore.publishing.publisher import Publisher
from graphstore.publishing.state import read_publication_state
from graphstore.queries import parse_query
from graphstore.schema import Schema

AUTHORS = [f"a{n}" for n in range(6)]
AUTHOR, PAPER = Schema().get_node_set("Author"), Schema().get_node_set("Paper")
LIKELY = LinkSet("CAMEL_LIKELY_AUTHOR", PAPER, AUTHOR)


@pytest.fixture(autouse=True)
def prepare_graph(lore, monkeypatch):
    monkeypatch.setattr(batches, "MAX_BATCH_ROWS", 3)
    lore.ingest("papers", pd.DataFrame([{"id": "p", "title": "T", "authors": AUTHORS}]))


@pytest.fixture(name="publish")
def create_publish_function(gateway):
    def publish_outputs(outputs, progress=ignore_progress):
        return Publisher(gateway, "camel", progress).publish_run(outputs, {})

    return publish_outputs


def build_outputs(run, authors=AUTHORS, dimensions=4):
    """The paper's vector is that of `authors[0]`, who is also its one likely author."""
    values = np.random.default_rng(list(run.encode())).normal(size=(len(authors), dimensions))
    values = values.astype(np.float32)
    links = pd.DataFrame({"paper": ["p"], "author": authors[:1], "rank": [1], "score": [0.5]})
    vectors = {AUTHOR: NodeVectors(authors, values), PAPER: NodeVectors(["p"], values[:1])}
    return RunOutputs(run, vectors, {LIKELY: links})


def read_results(lore):
    return [
        lore.query(name, {"paper": "p"})[["author_id", "score"]].to_numpy().tolist()
        for name in ("likely_authors", "predicted_authors")
    ]


@pytest.mark.parametrize("dimensions", [4, 6])
def test_readers_see_one_whole_run_at_every_step(lore, publish, dimensions):
    publish(build_outputs("old"))
    old, indexes, results = read_results(lore), list_indexes(lore), []
    publish(
        build_outputs("new", AUTHORS[:0:-1], dimensions),
        lambda *_: results.append(read_results(lore)),
    )
    new = read_results(lore)
    assert (len(old[0]), len(new[0]), new[1]) == (6, 5, [["a5", 0.5]])
    assert results == [old] * results.count(old) + [new] * results.count(new)
    assert old in results and new in results
    assert list_indexes(lore) == indexes
    assert not any("Run', 'old'" in row or "Staged" in row for row in dump_graph(lore))


@pytest.mark.parametrize("write_count", [1, 2, 4, 6])
def test_interrupted_rollback_targets_the_same_run(lore, gateway, publish, write_count):
    for run in ("first", "second"):
        publish(build_outputs(run))
    expected, budget = read_results(lore), iter(range(write_count))
    publish(build_outputs("third", AUTHORS[::-1]))

    def interrupt_write(label, done, total):
        if label.startswith("Writing") and next(budget, None) is None:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Publisher(gateway, "camel", interrupt_write).roll_back_run(
            lambda run: (build_outputs(run), {})
        )
    assert (
        Publisher(gateway, "camel", ignore_progress).roll_back_run(
            lambda run: (build_outputs(run), {})
        )
        == "second"
    )
    assert read_results(lore) == expected and read_publication_state(gateway, "camel").history == (
        "first",
        "second",
    )
    assert not any("third" in row or "Staged" in row for row in dump_graph(lore))


def test_unpublish_restores_the_graph(lore, publish):
    before = dump_graph(lore), list_indexes(lore)
    for run in ("old", "new"):
        publish(build_outputs(run))
    assert dump_graph(lore) != before[0]
    lore.unpublish("camel")
    assert (dump_graph(lore), list_indexes(lore)) == before


def test_large_staged_index_is_dropped_after_the_merge_period(lore, publish, monkeypatch):
    def list_staged_indexes():
        return [name for name in list_indexes(lore) if "Staged" in name]

    monkeypatch.setattr("graphstore.publishing.publisher.LARGE_INDEX_SIZE", 5)
    before, dropped, drop = (
        (dump_graph(lore), list_indexes(lore)),
        [],
        writer.OutputWriter.drop_index,
    )
    monkeypatch.setattr(
        writer.OutputWriter,
        "drop_index",
        lambda w, nodes, name: dropped.append(nodes) or drop(w, nodes, name),
    )
    for run in ("first", "second", "third"):
        publish(build_outputs(run))
    assert AUTHOR not in dropped and list_staged_indexes() == ["camelEmbeddingStagedAuthor"]
    assert not any("Staged" in row for row in dump_graph(lore))
    lore.query("MATCH (r:WalkloreRun) SET r.publishedAt = datetime() - duration('P1D')", write=True)
    publish(build_outputs("fourth", AUTHORS[::-1]))
    assert dropped.count(AUTHOR) == 1 and read_results(lore)[0][0] == ["a5", pytest.approx(1)]
    lore.unpublish("camel")
    assert (dump_graph(lore), list_indexes(lore)) == before


def test_label_missing_from_new_run_is_cleared(lore, publish):
    publish(build_outputs("old"))
    publish(RunOutputs("new", {AUTHOR: build_outputs("new").vectors[AUTHOR]}, {}))
    assert "camelEmbeddingPaper" not in list_indexes(lore)
    assert lore.query("MATCH (p:Paper) RETURN keys(p) AS k")["k"].map(sorted)[0] == [
        "paperId",
        "title",
    ]
    assert lore.query("MATCH ()-[r:CAMEL_LIKELY_AUTHOR]->() RETURN r").empty


def test_missing_nodes_and_unusable_vectors_are_skipped(lore, publish):
    outputs = build_outputs("run", [*AUTHORS, "gone"])
    outputs.vectors[AUTHOR].values[1:3] = [[0], [np.nan]]
    counts = {"written": 4, "unchanged": 0, "skipped": 3, "without_vector": 2}
    assert publish(outputs)[0] == {"output": "Author.camelEmbedding", **counts}
    assert lore.query("MATCH (a:Author) RETURN count(a) AS n")["n"][0] == 6


def test_driver_does_not_format_every_row(gateway):
    formatted = []

    class RecordingText(str):
        def __repr__(self):
            formatted.append(self)
            return "text"

    values = {"keys": np.array([RecordingText(n) for n in range(500)], object)}
    query = parse_query(
        "count", "// Count.\n// Example: :param keys => []\nRETURN size($keys) AS n"
    )
    publication_lock = lock.PublicationLock(gateway, "camel", ignore_progress)
    with publication_lock.hold_lease():
        counts = batches.write_batches(
            publication_lock, ignore_progress, "", query, 1, lambda rows: values
        )
    assert counts == {"n": 500} and len(formatted) <= 2


def test_batch_is_halved_on_memory_error(lore, publish, monkeypatch):
    write = lock.PublicationLock.write_queries

    def write_or_fail(self, queries, values=None, **options):
        if len((values or {}).get("keys", ())) > 1:
            raise TransactionMemoryError
        return write(self, queries, values, **options)

    monkeypatch.setattr(lock.PublicationLock, "write_queries", write_or_fail)
    assert publish(build_outputs("run"))[0]["written"] == 6


@pytest.mark.parametrize(
    "user_query",
    [
        "MATCH (a:Author) SET a.camelEmbedding = 'mine'",
        "MATCH (a:Author) SET a.camelEmbeddingRun = 'mine'",
        "MATCH (a:Author), (p:Paper) CREATE (p)-[:CAMEL_LIKELY_AUTHOR {runId: 'mine'}]->(a)",
        "CREATE VECTOR INDEX camelEmbeddingAuthor FOR (n:Other) ON n.mine",
        "CREATE VECTOR INDEX camelEmbeddingAuthor FOR (n:Author) ON n.camelEmbedding",
    ],
)
def test_user_data_with_conflicting_names_is_untouched(lore, publish, user_query):
    lore.query(user_query, write=True)
    before = dump_graph(lore), list_indexes(lore)
    with pytest.raises(StoreError, match="did not create"):
        publish(build_outputs("run"))
    assert lore.doctor("camel")["detail"].str.contains("did not create").any()
    lore.unpublish("camel")
    assert (dump_graph(lore), list_indexes(lore)) == before


def test_stalled_publisher_loses_its_lock(lore, gateway, publish, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1)
    labels = []

    def publish_another_run(label, done, total):
        if label == "Writing Author vectors" and not labels:
            publish(build_outputs("new"), lambda step, *_: labels.append(step))

    with pytest.raises(StoreError, match="took over"):
        publish(build_outputs("old"), publish_another_run)
    assert "Waiting for another publisher" in labels
    assert read_publication_state(gateway, "camel").run_id == "new"
    assert not any("'old'" in row for row in dump_graph(lore))
