"""Publish generated vectors on a 2 GB heap, and measure writers' latency or searches' recall.

python benchmarks/publishing.py writers 1000000 32
python benchmarks/publishing.py recall 100000 128
"""

import multiprocessing
import os
import sys
import tempfile
import time

import neo4j
import numpy as np
import synthetic

from graphstore.publishing.outputs import NodeVectors, RunOutputs
from graphstore.publishing.publisher import Publisher
from graphstore.schema import Schema
from walklore import Walklore

ITEM, POPULAR_ITEM_COUNT = Schema().get_node_set("Item"), 20


def publish_vectors(lore, vectors, run):
    outputs = RunOutputs(run, {ITEM: NodeVectors(list(range(len(vectors))), vectors)}, {})
    start = time.perf_counter()
    receipt = Publisher(lore._workspace.get_gateway(), "dien", lambda *_: None).publish_run(
        outputs, {}
    )
    print(f"{run}: {receipt[0]['written']:,} vectors in {time.perf_counter() - start:.0f} s")


def run_application(status, count, deletes, phase, results):
    """Run 20 transactions a second that update two popular nodes, or delete another node."""
    rng, seconds, failed = np.random.default_rng(os.getpid()), {0: [], 1: []}, 0
    query = "UNWIND $ids AS id MATCH (i:Item {itemId: id}) " + (
        "DETACH DELETE i" if deletes else "SET i.hits = coalesce(i.hits, 0) + 1"
    )
    with neo4j.GraphDatabase.driver(status["uri"], auth=("neo4j", status["password"])) as driver:
        while (now := phase.value) < 2:
            ids = (
                rng.integers(POPULAR_ITEM_COUNT, count, 1)
                if deletes
                else rng.integers(POPULAR_ITEM_COUNT, size=2)
            )
            start = time.perf_counter()
            try:
                driver.execute_query(query, ids=sorted(ids.tolist()))
            except neo4j.exceptions.Neo4jError:
                failed += 1
            seconds[now].append(time.perf_counter() - start)
            time.sleep(0.05)
    results.put((seconds, failed))


def measure_latency(lore, count, dimensions):
    publish_vectors(lore, synthetic.generate_vectors(count, dimensions, 0), "first")
    vectors = synthetic.generate_vectors(count, dimensions, 1)
    phase, results = multiprocessing.Value("i", 0), multiprocessing.Queue()
    for deletes in (False, False, True):
        arguments = (lore.db_status(), count, deletes, phase, results)
        multiprocessing.Process(target=run_application, args=arguments, daemon=True).start()
    time.sleep(10)
    phase.value = 1
    publish_vectors(lore, vectors, "second")
    phase.value = 2
    actual = [results.get() for _ in range(3)]
    for number, name in enumerate(("before", "during")):
        seconds = np.concatenate([times[number] for times, _ in actual])
        quantiles = ", ".join(f"{ms:.0f}" for ms in 1000 * np.quantile(seconds, [0.5, 0.99, 1]))
        print(f"{name}: {len(seconds):,} transactions; median, 99th, worst: {quantiles} ms")
    print(f"failed after retries: {sum(failed for _, failed in actual)}")


def measure_recall(lore, count, dimensions):
    publish_vectors(lore, vectors := synthetic.generate_vectors(count, dimensions, 0), "first")
    nearest = {"label": "Item", "model": "dien"}
    for name, key, options, stride in (
        ("similar_items", "item", {}, 1),
        ("nearest", "id", nearest, 1),
        ("nearest", "id", nearest | {"eligible": "tenth"}, 10),
        ("nearest", "id", nearest | {"eligible": "thousandth"}, 1000),
    ):
        hits, full, seconds = [], [], []
        for start in range(1, count, count // 100):
            cosines = np.where(np.arange(count) % stride, -2, vectors @ vectors[start])
            cosines[start], start_time = -2, time.perf_counter()
            actual = lore.query(name, {key: start, **options}).iloc[:, 0]
            seconds.append(time.perf_counter() - start_time)
            hits.append(np.isin(np.argsort(-cosines)[:10], actual).mean())
            full.append(len(actual) == 10)
        print(
            f"{name}, 1 in {stride} eligible: recall@10 {np.mean(hits):.3f}, "
            f"{sum(full)} of {len(full)} full, median {1000 * np.median(seconds):.0f} ms"
        )


def main(task, count, dimensions):
    with (
        tempfile.TemporaryDirectory() as home,
        Walklore(home, environment={"WALKLORE_HEAP": "2g"}) as lore,
    ):
        try:
            lore.query("CREATE CONSTRAINT FOR (i:Item) REQUIRE i.itemId IS UNIQUE", write=True)
            lore.query(
                "UNWIND range(0, $count - 1) AS n CALL (n) { CREATE (:Item {itemId: n, "
                "tenth: n % 10 = 0, thousandth: n % 1000 = 0}) } IN TRANSACTIONS OF 20000 ROWS",
                {"count": int(count)},
                write=True,
            )
            {"writers": measure_latency, "recall": measure_recall}[task](
                lore, int(count), int(dimensions)
            )
        finally:
            lore.db_stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
