"""The database path, beside plain driver code on the same server.

Each side runs once to warm the server, and the better of the next two runs counts. Writes into an
index run once.
"""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from timeit import repeat, timeit

import neo4j
import numpy as np
import synthetic
from in_memory import ignore_progress

from graphstore.publishing.lock import PublicationLock
from graphstore.publishing.outputs import NodeVectors, RunOutputs
from graphstore.publishing.publisher import Publisher
from graphstore.publishing.writer import OutputWriter
from graphstore.schema import NodeSet
from walklore import Walklore

RATING_COUNT = 1_000_000
VECTOR_COUNT = 100_000
DIMENSIONS = 128
PAPER_COUNT = 30_000
STEP_COUNT = 20
POINT = NodeSet("Point", "Point", "id")
RUN_PREFIX = "dien-20270102-030000-000"

RECORD_PER_ROW_QUERY = """MATCH (user:User)-[rated:RATED]->(item:Item)
RETURN user.userId AS user, item.itemId AS item, rated.rating AS rating"""
FLOAT_LISTS_QUERY = """UNWIND $rows AS row MATCH (point:Point {id: row.id})
CALL db.create.setNodeVectorProperty(point, $property, row.vector)"""
STEP_QUERY = """UNWIND $keys AS key MATCH (current:%s {%s: key}) RETURN head(COLLECT {
MATCH (current)-[:%s]-(next) RETURN next.%s ORDER BY rand() LIMIT 1 }) AS key"""
REMOVAL_QUERY = "MATCH (p:Point) CALL (p) { REMOVE p.vector, p.vectorRun } IN TRANSACTIONS"
ONE_QUERY_PROGRAM = """import neo4j
with neo4j.GraphDatabase.driver(%r, auth=("neo4j", %r)) as d: d.execute_query("RETURN 1")"""
NODE_KEYS = {"A": ("Author", "authorId"), "P": ("Paper", "paperId"), "V": ("Venue", "name")}


def time_once(function):
    return timeit(function, "gc.enable()", number=1)


def time_warm(function):
    return min(repeat(function, "gc.enable()", number=1, repeat=3)[1:])


def format_rates(title, amount, seconds, plain_seconds, target):
    rates = f"{amount / seconds:,.0f}", f"{amount / plain_seconds:,.0f}"
    return title, *rates, f"{plain_seconds / seconds:.1f}×", target


def measure_extraction(lore, driver):
    lore.ingest("ratings", synthetic.generate_ratings(RATING_COUNT))
    plan = lore._workspace.build_plan("derek", None, "default", {})
    seconds = time_warm(partial(lore._workspace.extract_tables, plan, plan.data.tables[:1]))
    plain_seconds = time_warm(
        partial(driver.execute_query, RECORD_PER_ROW_QUERY, result_transformer_=neo4j.Result.to_df)
    )
    yield format_rates("Extract ratings, rows/s", RATING_COUNT, seconds, plain_seconds, "10×")


def write_float_lists(driver, property_name, vectors):
    for start in range(0, len(vectors), 5000):
        lists = vectors[start : start + 5000].tolist()
        rows = [{"id": key, "vector": vector} for key, vector in enumerate(lists, start)]
        driver.execute_query(FLOAT_LISTS_QUERY, rows=rows, property=property_name)


def create_points(lore):
    """Return the keys of the Point nodes, and three sets of vectors for them."""
    lore.query("CREATE CONSTRAINT IF NOT EXISTS FOR (p:Point) REQUIRE p.id IS UNIQUE", write=True)
    lore.query(f"UNWIND range(0, {VECTOR_COUNT - 1}) AS id MERGE (:Point {{id: id}})", write=True)
    vectors = [synthetic.generate_vectors(VECTOR_COUNT, DIMENSIONS, seed) for seed in range(3)]
    return list(range(VECTOR_COUNT)), vectors


def measure_vector_writes(lore, driver):
    keys, vectors = create_points(lore)
    gateway = lore._workspace.get_gateway()

    def write_with_walklore(run_index):
        lock = PublicationLock(gateway, "dien", ignore_progress)
        with lock.hold_lease():
            OutputWriter(gateway, lock, ignore_progress).write_vectors(
                POINT, "vector", NodeVectors(keys, vectors[run_index]), f"{RUN_PREFIX}{run_index}"
            )

    def write_with_driver(run_index):
        write_float_lists(driver, "vector", vectors[run_index])

    def time_write_and_overwrite(write):
        seconds = [time_once(partial(write, run_index)) for run_index in range(2)]
        lore.query(REMOVAL_QUERY, write=True)
        return seconds

    best = (
        np.min([time_write_and_overwrite(write) for _ in range(3)][1:], 0)
        for write in (write_with_walklore, write_with_driver)
    )
    for title, *seconds in zip(("new vectors", "over old ones"), *best, strict=True):
        yield format_rates(f"Write {title}, per s", VECTOR_COUNT, *seconds, "5×")


def measure_publishing(lore, driver):
    keys, vectors = create_points(lore)

    def publish_run(index):
        outputs = RunOutputs(f"{RUN_PREFIX}{index}", {POINT: NodeVectors(keys, vectors[index])}, {})
        Publisher(lore._workspace.get_gateway(), "dien", ignore_progress).publish_run(outputs, {})

    first_seconds = time_once(partial(publish_run, 0))
    plain_seconds = time_once(partial(write_float_lists, driver, "dienEmbedding", vectors[1]))
    second_seconds = time_once(partial(publish_run, 2))
    for title, seconds in (("first", first_seconds), ("over a live run", second_seconds)):
        yield (
            f"Publish them with an index, {title}, s",
            f"{seconds:.0f}",
            f"{plain_seconds:.0f}",
            f"{seconds / plain_seconds:.1f}× as long",
            "2× at most",
        )


def walk_with_driver(driver, letters, keys):
    for step in range(STEP_COUNT):
        source, target = letters[step % (len(letters) - 1) :][:2]
        relationship = "PUBLISHED_IN" if "V" in source + target else "WROTE"
        query = STEP_QUERY % (*NODE_KEYS[source], relationship, NODE_KEYS[target][1])
        keys = [record["key"] for record in driver.execute_query(query, keys=keys).records]


def measure_walks(lore, driver):
    lore.ingest("papers", synthetic.generate_papers(PAPER_COUNT))
    authors = lore.query("MATCH (a:Author) RETURN a.authorId AS id")["id"].tolist()
    sample = np.random.default_rng(0).choice(authors, 200).tolist()
    for letters, title in (("APA", "Cypher walks"), ("APVPA", "The same through venues")):
        seconds = time_warm(partial(lore.walks, letters, authors, walks=5, steps=STEP_COUNT))
        plain_seconds = time_warm(partial(walk_with_driver, driver, letters, sample))
        per_walk = seconds / (5 * len(authors)), plain_seconds / len(sample)
        yield format_rates(f"{title}, steps/s", STEP_COUNT, *per_walk, "250,000")


def measure_startup(lore, driver):
    def time_python(*arguments):
        run = partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
        return f"{min(repeat(run, number=1, repeat=5)):.2f}"

    status = lore.db_status()
    command = "-m", "walklore", "--home", lore._workspace.home.path
    with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
        print(ONE_QUERY_PROGRAM % (status["uri"], status["password"]), file=file, flush=True)
        plain_seconds = time_python(file.name)
    yield "`--help`, s", time_python(*command, "--help"), "", "", "0.3"
    yield "`query`, s", time_python(*command, "query", "RETURN 1"), plain_seconds, "", "1"


@contextmanager
def start_server(home):
    """Yield a client and a plain driver for the home's local server."""
    with Walklore(home, environment={}) as lore:
        try:
            status = lore.db_start()
            credentials = "neo4j", status["password"]
            with neo4j.GraphDatabase.driver(status["uri"], auth=credentials) as driver:
                yield lore, driver
        finally:
            lore.db_stop()


def iterate_rows():
    yield "Work", "walklore", "Plain driver code", "Ratio", "Target"
    with tempfile.TemporaryDirectory() as home, start_server(home) as (lore, driver):
        yield from measure_startup(lore, driver)
        yield from measure_extraction(lore, driver)
        yield from measure_walks(lore, driver)
        yield from measure_vector_writes(lore, driver)
        yield from measure_publishing(lore, driver)
