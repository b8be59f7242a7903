"""Nightly operation: the gate, refresh, rollback, pruning, opt-outs and deleted users."""

import json
import os
import resource
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import get_quick_settings
from extracted import generate_rows
from graph_state import dump_graph, ingest_synthetic_rows, list_indexes
from manual_pages import read_code_blocks, read_commands

from learners.registry import get_spec
from walklore import HeldBack, WalkloreError, retention, snapshots

SETTINGS = {"meta_paths": "(:User)-[:INTERACTED]->(:Item)", "dimension": 16, "epochs": 3}


def generate_purchases(users, seed=0):
    """Each user buys from one of 25 groups of 12 items."""
    rng = np.random.default_rng(seed)
    rows = [
        (f"u{user}", f"i{user % 25 * 12 + item}", 1_700_000_000 + int(rng.integers(10**7)))
        for user in users
        for item in rng.choice(12, 6, replace=False)
    ]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "time"])


@pytest.mark.slow
def test_gate_and_retention_over_repeated_runs(lore, tmp_path):
    log, sizes = generate_purchases(range(300)), []
    for night in range(14):
        log = pd.concat([log, generate_purchases(range(300 + 2 * night, 302 + 2 * night), night)])
        shuffled = log.assign(item_id=np.random.default_rng(0).permutation(log["item_id"]))
        faulty, cause = {6: (log[::2], "shrunk"), 9: (shuffled, "margin over")}.get(night, (0, 0))
        if cause or night in (7, 10):
            lore.query("MATCH ()-[event:INTERACTED]->() DELETE event", write=True)
        lore.ingest("interactions", faulty if cause else log)
        before = lore.query("published_runs")["run"].tolist()
        if cause:
            with pytest.raises(HeldBack, match=cause):
                lore.train("metapath2vec", settings=SETTINGS, seed=night)
            assert lore.query("published_runs")["run"].tolist() == before
        else:
            run = lore.train("metapath2vec", settings=SETTINGS, seed=night)
            assert lore.query("published_runs")["run"].tolist() == [run.id]
        sizes.append(sum(f.stat().st_size for f in (tmp_path / "home").rglob("*")))
    assert len(lore.runs()) <= retention.KEPT_RUN_COUNT + 1 and sizes[-1] < 1.3 * sizes[5]
    earlier = lore.runs().query("state == 'earlier'")["run"].tolist()
    assert [lore.rollback("metapath2vec").id for _ in earlier] == earlier[::-1]
    with pytest.raises(WalkloreError, match="no earlier published run"):
        lore.rollback("metapath2vec")


def test_held_run_exits_3_and_force_publishes_it(cli, lore):
    settings = [word for pair in SETTINGS.items() for word in ("--set", "{}={}".format(*pair))]
    lore.ingest("interactions", generate_purchases(range(200)))
    assert json.loads(cli("train", "metapath2vec", *settings, "--json").stdout)["published"]
    held = cli("train", "metapath2vec", *settings, "--since", "2024-01-15", "--json")
    summary = json.loads(held.stdout)
    assert (held.exit_code, summary["status"]) == (3, "held back")
    assert "shrunk" in summary["gate"]["reasons"][0] and "--force" in held.stderr
    assert lore.runs()["state"].tolist() == ["live", "held back"]
    assert cli("publish", "metapath2vec").exit_code == 3
    assert cli("publish", "metapath2vec", "--force").exit_code == 0
    assert lore.runs()["state"].tolist() == ["earlier", "live"]
    failed = cli("train", "camel", "--json")
    assert (failed.exit_code, json.loads(failed.stdout)["status"]) == (1, "failed")


def test_full_disk_in_the_home_keeps_the_live_run(lore, tmp_path):
    lore.ingest("interactions", generate_purchases(range(100)))
    run, before = lore.train("metapath2vec", settings=SETTINGS), dump_graph(lore)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(WalkloreError, match="too large"):
            lore.train("metapath2vec", settings=SETTINGS, seed=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert dump_graph(lore) == before and lore.runs()["run"].tolist() == [run.id]


PERSON_NODES = {
    "camel": ("Author", "authorId", "papers"),
    "derek": ("User", "userId", "ratings"),
    "dien": ("User", "userId", "interactions"),
    "metapath2vec": ("Author", "authorId", "papers"),
    "structrl": ("User", "userId", "checkins"),
}


@pytest.mark.parametrize("name", PERSON_NODES)
def test_refresh_adds_new_users_and_drops_removed_ones(lore, name):
    label, key, kind = PERSON_NODES[name]
    data = generate_rows(name, 0.15)
    ingest_synthetic_rows(lore, name, 0.15)

    def read_vectors():
        rows = lore.query(f"MATCH (n:{label}) RETURN n.{key} AS key, n.{name}Embedding AS vector")
        return rows.dropna().set_index("key")["vector"].to_dict()

    def find_traces(person):
        published = f"MATCH (n {{{key}: $key}})-[r WHERE r.runId IS NOT NULL]-() RETURN r"
        predictions = lore.predict(name, top=50).astype(str).to_numpy()
        return (
            person in read_vectors(),
            len(lore.query(published, {"key": person})),
            person in predictions,
        )

    first = lore.train(name, settings=get_quick_settings(name), force=True)
    before = read_vectors()
    assert not lore.refresh(name)["written"].any()

    if kind == "papers":
        added = data[kind][-6:-5].assign(
            id="late", authors=[[{"id": "newcomer"}, {"id": "author-0"}]]
        )
    else:
        added = data[kind][:20].assign(user_id="newcomer")
    lore.ingest(kind, added)
    opted_out, deleted = list(before)[3:5]
    lore.query(f"MATCH (n {{{key}: $key}}) SET n.optOut = true", {"key": opted_out}, write=True)
    lore.query(f"MATCH (n {{{key}: $key}}) DETACH DELETE n", {"key": deleted}, write=True)
    assert not find_traces(opted_out)[2] and not find_traces(deleted)[2]
    if label == "User":
        assert lore.predict(name, pd.DataFrame({"user_id": [opted_out]})).empty
    if name == "camel":
        candidates = lore.predict(name, pd.DataFrame({"id": ["x"], "title": ["graph"]}), top=1000)
        assert set(candidates["author_id"]) == before.keys() - {opted_out, deleted}

    lore.refresh(name)
    after = read_vectors()
    assert after.keys() == before.keys() - {opted_out, deleted} | {"newcomer"}
    assert all(
        after[person] == before[person] for person in after.keys() - {"newcomer", "author-0"}
    )
    assert not any(find_traces(opted_out))

    second = lore.train(name, settings=get_quick_settings(name), force=True)
    assert {opted_out, deleted}.isdisjoint(second.vectors(label).index)
    assert lore.rollback(name).id == first.id
    assert not any(find_traces(opted_out) + find_traces(deleted))
    assert lore.query(f"MATCH (n {{{key}: $key}}) RETURN n", {"key": deleted}).empty


def test_refresh_updates_recommendations(lore):
    lore.ingest("interactions", generate_purchases(range(100)))
    before = dump_graph(lore), list_indexes(lore)
    lore.train("dien", settings=get_quick_settings("dien"), force=True)
    best = lore.query("recommendations", {"user": "u1"})["item_id"][0]
    lore.ingest("interactions", pd.DataFrame([{"user_id": "u1", "item_id": best, "time": 1.8e9}]))
    assert lore.refresh()["written"].tolist() == [1, 0, 10]
    assert best not in lore.query("recommendations", {"user": "u1"})["item_id"].tolist()
    lore.query("MATCH ()-[e]->() WHERE e.time.year > 2026 DELETE e", write=True)
    lore.unpublish("dien")
    assert (dump_graph(lore), list_indexes(lore)) == before


def test_since_limits_extraction(lore):
    log = generate_purchases(range(50))
    lore.ingest("interactions", log)
    tables = snapshots.load_snapshot(lore.extract("dien", settings={"since": "2024-01-01"}), "dien")
    assert tables["histories"]["items"].map(len).sum() == (log["time"] >= 1_704_067_200).sum()
    with pytest.raises(WalkloreError, match="no interactions since 30d"):
        lore.extract("dien", settings={"since": "30d"})


def test_documented_commands_and_cron_job_run(cli, lore, server, tmp_path, monkeypatch):
    log = generate_rows("dien", 0.2)["interactions"]
    times = pd.to_datetime(log["time"], unit="s" if log["time"].dtype.kind in "if" else None)
    lore.ingest("interactions", log.assign(time=times - times.max() + pd.Timestamp.now()))
    (job,) = [
        line
        for line in read_code_blocks("docs/operations.md", "crontab")[0].splitlines()
        if "train" in line
    ]
    (tmp_path / ".venv").symlink_to(Path(sys.executable).parents[1])
    (tmp_path / ".env").write_text(
        "".join(f"export {k}={shlex.quote(v)}\n" for k, v in server.items())
    )
    command = job.split(maxsplit=5)[5].replace("/srv/shop", str(tmp_path))
    command = command.replace("train dien", "train dien --set epochs=2 --force")
    variables = os.environ | {"WALKLORE_HOME": str(tmp_path / "home")}
    assert subprocess.run(["sh", "-c", command], env=variables).returncode == 0
    assert json.loads((tmp_path / "dien.json").read_text())["status"] == "published"
    monkeypatch.setitem(get_spec("dien").presets, "default", get_quick_settings("dien"))
    for arguments in read_commands("docs/operations.md"):
        assert cli(*arguments).exit_code == 0, arguments
    assert lore.query("published_runs").empty
