"""Training under torchrun, with two ranks on the CPU."""

import json
import os
import subprocess
import sys

import numpy as np
import psutil
import pytest
from graph_state import ingest_synthetic_rows
from hypothesis import given
from hypothesis import strategies as st

from learners import distributed, ranks
from walklore import WalkloreError

SETTINGS = {
    "camel": {
        "dimension": 8,
        "term_dimension": 32,
        "epochs": 3,
        "ranker": False,
        "test_year": 2022,
    },
    "dien": {"dimension": 8, "epochs": 2},
    "metapath2vec": {"dimension": 32, "epochs": 3, "meta_paths": "(:Paper)<-[:WROTE]-(:Author)"},
}


@pytest.fixture(name="torchrun")
def create_launcher(server, lore, tmp_path):
    def start_training(name):
        settings = [f"--set={key}={value}" for key, value in SETTINGS[name].items()]
        # torchrun's own store listens on every address, so it is given a file instead.
        rendezvous = "--rdzv-backend=c10d --rdzv-conf=store_type=file --local-addr=127.0.0.1"
        launcher = [sys.executable, "-m", "torch.distributed.run", *rendezvous.split()]
        launcher += ["--nproc-per-node=2", "-m", "walklore"]
        return psutil.Popen(
            [*launcher, "--home", tmp_path / "home", "train", name, *settings, "--force", "--json"],
            env=os.environ | server | {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start_training


@pytest.mark.parametrize("name", ["camel", "metapath2vec"])
def test_two_ranks_learn_as_well_as_one_and_publish_once(lore, torchrun, name):
    ingest_synthetic_rows(lore, name, 0.6)
    assert_no_worse_than_one_process(lore, name, torchrun(name))


def assert_no_worse_than_one_process(lore, name, launcher_process):
    summary, log = launcher_process.communicate()
    assert launcher_process.returncode == 0 and "Warning" not in log and "leaked" not in log, log
    two, one = json.loads(summary), lore.train(name, settings=SETTINGS[name], publish=False).record
    assert lore.query("published_runs")["run"].tolist() == [two["id"]] and len(lore.runs()) == 2
    actual, expected = (run["evaluation"]["margins"] for run in (two, one))
    assert actual["score"] > expected["score"] - 0.02
    assert actual["over"]["popularity"]["margin"] > 0.1
    return log


@pytest.mark.slow
def test_killed_rank_publishes_nothing_and_rerun_resumes(lore, torchrun):
    ingest_synthetic_rows(lore, "dien", 0.6)
    launcher_process = torchrun("dien")
    next(line for line in launcher_process.stderr if line.startswith("Refitting for the test"))
    workers = launcher_process.children()
    sockets = [c for process in (launcher_process, *workers) for c in process.net_connections()]
    assert sockets and all(c.laddr.ip.endswith("127.0.0.1") for c in sockets)
    next(worker for worker in workers if worker.environ().get("RANK") == "1").kill()
    launcher_process.communicate(timeout=60)
    assert launcher_process.returncode != 0 and not psutil.wait_procs(workers, 10)[1]
    assert lore.runs().empty and lore.query("MATCH (r:WalkloreRun) RETURN r").empty
    assert "Fitting\n" not in assert_no_worse_than_one_process(lore, "dien", torchrun("dien"))


def test_single_process_learner_refuses_torchrun(lore, monkeypatch):
    monkeypatch.setattr(ranks, "get_world_size", lambda: 2)
    with pytest.raises(WalkloreError, match="without torchrun"):
        lore.train("derek")


@given(st.integers(1, 30), st.integers(1, 8))
def test_rank_parts_cover_a_batch_and_none_is_empty(size, count):
    parts = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(distributed, "get_world_size", lambda: count)
        patch.setattr(distributed, "get_rank", lambda: len(parts))
        for _ in range(count):
            parts.append(distributed.select_rank_columns(np.arange(size)[None])[0])
    assert all(map(len, parts)) and np.concatenate(parts[:size]).tolist() == list(range(size))
