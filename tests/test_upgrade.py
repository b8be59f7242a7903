"""A home written by walklore 0.1.0, whose Neo4j 5.26 was killed: see make_home_fixture.py."""

import tarfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from in_memory import ignore_progress
from make_home_fixture import PARAMETERS, QUERIES

from graphstore.local.server import LocalServer
from walklore import Walklore

ARCHIVE = Path(__file__).with_name("data") / "home-0.1.0.tar.xz"


def kill_server_at_log_message(directory, message):
    """Start the server, and kill it as soon as `message` appears in its debug.log."""
    process, log_path = (
        LocalServer(directory)._launch_process(ignore_progress),
        directory / "logs/debug.log",
    )
    deadline = time.monotonic() + 120
    try:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(FileNotFoundError):
                if message.encode() in log_path.read_bytes():
                    return
            time.sleep(0.005)
        pytest.fail(f"{log_path} has no message {message!r}.")
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module", name="directory")
def extract_archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("upgrade")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(path)
    return path


@pytest.fixture(scope="module", name="upgraded")
def open_upgraded_home(directory):
    """Open the home after a first attempt was killed in the store's upgrade transaction."""
    kill_server_at_log_message(directory / "home/neo4j", "Upgrade transaction from")
    with Walklore(directory / "home") as lore:
        yield lore
        lore.db_stop()


def assert_matches_saved_result(actual, directory, name):
    expected = pd.read_json(directory / f"expected/{name}.json")
    assert len(expected)
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, atol=1e-5)


@pytest.mark.parametrize("name", QUERIES)
def test_queries_return_same_results(upgraded, directory, name):
    actual = upgraded.query(QUERIES[name], PARAMETERS.get(name))
    assert_matches_saved_result(actual, directory, name)


def test_predictions_are_unchanged(upgraded, directory):
    assert_matches_saved_result(upgraded.predict("dien"), directory, "predictions")


def test_refresh_train_rollback_and_unpublish(upgraded, directory):
    old_run_id = upgraded.run("dien").id
    new_event = {"user_id": "newcomer", "item_id": "product-1", "time": "2024-01-01"}
    upgraded.ingest("interactions", pd.DataFrame([new_event]))
    upgraded.refresh("dien")
    assert len(upgraded.query("recommendations", {"user": "newcomer"})) == 10

    new_run = upgraded.train("dien", settings={"dimension": 4, "epochs": 1}, force=True)
    assert upgraded.query("published_runs")["run"].tolist() == [new_run.id]

    assert upgraded.rollback("dien").id == old_run_id
    actual = upgraded.query("similar_items", PARAMETERS["similar_items"])
    assert_matches_saved_result(actual, directory, "similar_items")

    upgraded.unpublish("dien")
    assert upgraded.query("published_runs").empty and upgraded.query("SHOW VECTOR INDEXES").empty
