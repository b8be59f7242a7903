"""Time the whole path through the command line, on a fresh local server, stage by stage.

python benchmarks/pipeline.py camel papers=papers.jsonl.gz --set test_year=2021
"""

import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from graphstore.local.server import LocalServer
from walklore import Walklore

STAGES = {"Loading PyTorch": "train", "Writing": "publish"}
"""The lines of progress with which `train` enters its stages, after extracting."""


def measure_command(home, stage, *arguments, stages=None):
    """Return each stage's seconds, CPU-seconds and peak GB. The last two include the server."""
    server, log = LocalServer(Path(home, "neo4j")).find_process(), []
    command = psutil.Popen(
        [sys.executable, "-m", "walklore", "--home", home, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )

    def track_stages():
        nonlocal stage
        for line in command.stderr:
            log.append(line)
            stage = next(
                (s for start, s in (stages or {}).items() if line.startswith(start)), stage
            )

    def read_clocks():
        return np.array(
            [time.perf_counter(), sum(sum(p.cpu_times()[:2]) for p in (command, server))]
        )

    (reader := threading.Thread(target=track_stages)).start()
    costs, last = defaultdict(lambda: np.zeros(3)), read_clocks()
    while command.poll() is None:
        with suppress(psutil.NoSuchProcess):
            now, memory = read_clocks(), sum(p.memory_info().rss for p in (command, server)) / 1e9
            costs[stage][:2] += now - last
            costs[stage][2], last = max(costs[stage][2], memory), now
        time.sleep(0.1)
    reader.join()
    if command.returncode:
        raise RuntimeError("".join(log[-20:]))
    return costs


def measure_pipeline(learner, files, options, home, predict=False):
    """`files` holds pairs of a kind and a path. Yields each stage and its costs."""
    with Walklore(home, environment={}) as lore:
        try:
            lore.db_start()
            for kind, path in files:
                yield from measure_command(home, f"ingest {kind}", "ingest", kind, path).items()
            yield from measure_command(
                home, "extract", "train", learner, *options, stages=STAGES
            ).items()
            if predict:
                yield from measure_command(
                    home, "predict", "predict", learner, "--format=csv"
                ).items()
        finally:
            lore.db_stop()


def main(learner, *arguments):
    file_arguments = [a for a in arguments if Path(a.partition("=")[2] or "/missing").exists()]
    files, options = (
        [a.split("=", 1) for a in file_arguments],
        [a for a in arguments if a not in file_arguments],
    )
    with tempfile.TemporaryDirectory() as home:
        for stage, (seconds, cpu, peak) in measure_pipeline(
            learner, files, options, home, predict=True
        ):
            print(f"{stage}: {seconds:.0f} s, {cpu:.0f} CPU-s, {peak:.1f} GB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
