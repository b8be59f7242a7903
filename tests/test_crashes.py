"""Publishing while readers query and applications write, and with processes killed midway."""

import multiprocessing
import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import neo4j
import numpy as np
import pandas as pd
import psutil
import pytest
from graph_state import dump_graph
from in_memory import ignore_progress
from manual_pages import read_code_blocks

from graphstore import StoreError, events
from graphstore.gateway import Gateway
from graphstore.local.server import LocalServer
from graphstore.publishing import batches
from graphstore.publishing.outputs import LinkSet, NodeVectors, RunOutputs
from graphstore.publishing.publisher import Publisher
from graphstore.publishing.state import read_publication_state
from graphstore.schema import Schema
from walklore import Walklore, WalkloreError

AUTHORS = [f"a{n}" for n in range(300)]
AUTHOR, PAPER = Schema().get_node_set("Author"), Schema().get_node_set("Paper")
(DOCUMENTED_QUERY,) = read_code_blocks("docs/publishing.md", "cypher")
BATCH_ROWS = 60
# pytest's process has threads, so it must not fork. The preload saves each child the imports.
FORKSERVER = multiprocessing.get_context("forkserver")
FORKSERVER.set_forkserver_preload([__name__])


@pytest.fixture(autouse=True)
def use_small_batches(monkeypatch):
    monkeypatch.setattr(batches, "MAX_BATCH_ROWS", BATCH_ROWS)


def build_outputs(number):
    rng = np.random.default_rng(number)
    values = rng.normal(size=(len(AUTHORS) + 1, 8)).astype(np.float32)
    vectors = {AUTHOR: NodeVectors(AUTHORS, values[1:]), PAPER: NodeVectors(["p"], values[:1])}
    columns = {
        "paper": "p",
        "author": rng.permutation(AUTHORS)[:10],
        "rank": range(10),
        "score": 0.5,
    }
    links = {LinkSet("CAMEL_LIKELY_AUTHOR", PAPER, AUTHOR): pd.DataFrame(columns)}
    return RunOutputs(f"run-{number}", vectors, links)


def compute_expected(number):
    """Return what `read_results` gives while this run is live."""
    outputs = build_outputs(number)
    authors, paper = (vectors.values for vectors in outputs.vectors.values())
    nearest = np.argsort(-(authors @ paper[0]) / np.linalg.norm(authors, axis=1))[:10]
    (links,) = outputs.links.values()
    return {tuple(AUTHORS[n] for n in nearest), tuple(links["author"])}


def read_results(lore):
    queries = ("likely_authors", "predicted_authors", DOCUMENTED_QUERY)
    return {tuple(lore.query(query, {"paper": "p"}).iloc[:, 0]) for query in queries}


def ingest_paper(lore):
    lore.ingest("papers", pd.DataFrame([{"id": "p", "title": "T", "authors": AUTHORS}]))


def publish_run(address, number, batch_index=None, action=None):
    """Publish the run `number`, and call `action` before the batch `batch_index`."""
    steps = iter(range(10**6))

    def report_progress(label, done, total):
        if label.startswith(("Writing", "Removing")) and next(steps) == batch_index:
            action()

    gateway = Gateway(address)
    try:
        Publisher(gateway, "camel", report_progress).publish_run(build_outputs(number), {})
    finally:
        gateway.close()


def kill_current_process():
    os.kill(os.getpid(), signal.SIGKILL)


def publish_until_killed(address, number, batch_index):
    """Run in a child process, which does not inherit the `use_small_batches` fixture."""
    batches.MAX_BATCH_ROWS = BATCH_ROWS
    publish_run(address, number, batch_index, kill_current_process)


def expire_lock(lore):
    """End a killed publisher's lease, which would last 30 s."""
    lore.query("MATCH (r:WalkloreRun) SET r.lockExpires = datetime()", write=True)


@contextmanager
def run_in_background(*jobs):
    """Repeat each job until the block ends, and raise what any of them raised."""
    stop = threading.Event()

    def repeat_job(job):
        while not stop.is_set():
            job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [pool.submit(repeat_job, job) for job in jobs]
        try:
            yield
        finally:
            stop.set()
    for future in futures:
        future.result()


@pytest.mark.slow
def test_readers_see_a_whole_run_while_publishers_are_killed(lore, gateway):
    ingest_paper(lore)
    publish_run(gateway.address, 0)
    for number, batch_index in enumerate((0, 4, 9, 13, 16), 1):
        observed = set()
        process = FORKSERVER.Process(
            target=publish_until_killed, args=(gateway.address, number, batch_index)
        )
        process.start()
        with run_in_background(lambda observed=observed: observed.update(read_results(lore))):
            process.join()
            assert process.exitcode == -signal.SIGKILL
            assert read_results(lore) in (compute_expected(number - 1), compute_expected(number))
            expire_lock(lore)
            publish_run(gateway.address, number)
        assert observed <= compute_expected(number - 1) | compute_expected(number) and read_results(
            lore
        ) == compute_expected(number)
        assert read_publication_state(gateway, "camel").vector_property == "camelEmbedding"
        assert not any(
            "Staged" in row or f"Id', 'run-{number - 1}" in row for row in dump_graph(lore)
        )


@pytest.mark.slow
def test_killed_server_and_full_disk_leave_a_whole_run(tmp_path):
    server = LocalServer(tmp_path / "neo4j")

    def fill_disk():
        server.find_process().rlimit(psutil.RLIMIT_FSIZE, (1, 1))

    def kill_server():
        with suppress(AttributeError):
            server.find_process().kill()

    def record_results(reader, observed):
        with suppress(WalkloreError):
            observed.update(read_results(reader))

    with Walklore(tmp_path) as lore:
        try:
            ingest_paper(lore)
            publish_run(server.get_address(), 0)
            for number, (batch_index, action) in enumerate(
                [(3, kill_server), (10, kill_server), (3, fill_disk)], 1
            ):
                address, observed = server.get_address(), set()
                variables = {"NEO4J_URI": address.uri, "NEO4J_PASSWORD": address.password}
                with (
                    Walklore(tmp_path / f"reader{number}", environment=variables) as reader,
                    run_in_background(
                        lambda reader=reader, observed=observed: record_results(reader, observed)
                    ),
                    pytest.MonkeyPatch.context() as patch,
                    pytest.raises(StoreError),
                ):
                    patch.setattr("graphstore.gateway.RETRY_SECONDS", 0)
                    publish_run(address, number, batch_index, action)
                kill_server()
                server.stop_process()
                assert observed <= compute_expected(number - 1) | compute_expected(number)
                assert read_results(lore) == compute_expected(number - (batch_index < 7))
                expire_lock(lore)
                publish_run(server.get_address(), number)
                assert read_results(lore) == compute_expected(number)
        finally:
            lore.db_stop()


def test_applications_write_and_delete_during_publishing(lore, gateway):
    ingest_paper(lore)
    address, deletable, done = gateway.address, AUTHORS[100:], []
    with neo4j.GraphDatabase.driver(address.uri, auth=("neo4j", address.password)) as driver:

        def update_authors():
            pair = random.Random(len(done)).sample(AUTHORS[:5], 2)
            driver.execute_query(
                "UNWIND $pair AS id MATCH (a:Author {authorId: id}) "
                "SET a.hits = coalesce(a.hits, 0) + 1 CREATE (:Visit)-[:TO]->(a)",
                pair=sorted(pair, reverse=True),
            )
            done.append(1)

        def delete_author():
            key = deletable.pop(len(deletable) // 2) if deletable else None
            driver.execute_query("MATCH (a:Author {authorId: $id}) DETACH DELETE a", id=key)

        # A second updater would deadlock with the first, which does not involve the publisher.
        with run_in_background(update_authors, delete_author):
            for number in range(3):
                Publisher(gateway, "camel", ignore_progress).publish_run(build_outputs(number), {})
    rows = lore.query("MATCH (a:Author) RETURN a.hits AS hits, a.camelEmbeddingRun AS run")
    assert rows["hits"].sum() == 2 * len(done) > 0
    assert set(rows["run"]) == {"run-2"} and len(rows) == 100 + len(deletable) < len(AUTHORS)


def ingest_until_killed(home, environment, rows, step_index):
    """Run in a child process, which does not inherit the `use_small_batches` fixture."""
    steps = iter(range(10**6))

    def report_progress(label, done, total):
        if next(steps) == step_index:
            kill_current_process()

    batches.MAX_BATCH_ROWS, events.PARTITION_SIZE = BATCH_ROWS, 100
    Walklore(home, environment=environment, progress=report_progress).ingest("interactions", rows)


def test_killed_ingest_is_completed_by_a_rerun(lore, server, tmp_path):
    rows = [(f"u{n % 40}", f"i{n % 7}", n // 80, f"c{n % 3}") for n in range(600)]
    log = pd.DataFrame(rows + rows[:50], columns=["user_id", "item_id", "time", "category"])

    lore.ingest("interactions", log)
    expected = dump_graph(lore)
    for batch_index in (0, 1, 3, 6):
        lore.query("MATCH (n) DETACH DELETE n", write=True)
        arguments = tmp_path / "home", server, log, batch_index
        process = FORKSERVER.Process(target=ingest_until_killed, args=arguments)
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL and dump_graph(lore) != expected
        lore.ingest("interactions", log)
        assert dump_graph(lore) == expected
