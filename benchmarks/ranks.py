"""One process on two threads, beside two ranks on one thread each, from the same snapshot."""

import json
import os
import subprocess
import sys
import tempfile
import time

from extracted import SETTINGS
from synthetic import generate_interactions, generate_papers

from walklore import Walklore

TORCHRUN = """-m torch.distributed.run --nproc-per-node=2
--rdzv-backend=c10d --rdzv-conf=store_type=file --local-addr=127.0.0.1"""
EPOCHS = {"camel": 2, "dien": 1, "metapath2vec": 4}


def time_training(home, learner, snapshot, launcher):
    options = ["--snapshot", snapshot, f"--set=epochs={EPOCHS[learner]}", "--json"]
    command = [sys.executable, *launcher, "-m", "walklore", "--home", home, "train", learner]
    start, variables = time.perf_counter(), {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
    output = subprocess.check_output(
        [*command, *options], env=os.environ | variables, stderr=subprocess.DEVNULL
    )
    margins = json.loads(output)["evaluation"]["margins"]
    return f"{margins['metric']} {margins['score']:.3f} in {time.perf_counter() - start:.0f} s"


def iterate_rows():
    yield "Learner", "One process", "Two ranks"
    with tempfile.TemporaryDirectory() as home, Walklore(home, environment={}) as lore:
        try:
            lore.ingest("papers", generate_papers(4000))
            lore.ingest("interactions", generate_interactions(60_000))
            snapshots = {name: lore.extract(name, settings=SETTINGS.get(name)) for name in EPOCHS}
        finally:
            lore.db_stop()
        for name, snapshot in snapshots.items():
            yield (
                f"`{name}`",
                *(
                    time_training(home, name, snapshot, launcher)
                    for launcher in ([], TORCHRUN.split())
                ),
            )
