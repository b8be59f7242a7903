"""Check a GPU against the CPU, and time every learner on both. It needs no database.

    PYTHONPATH=. python benchmarks/gpu.py [check] [time] [peer] [LEARNER...] [--snapshot DIRECTORY]

check  compares the quality on both devices, and a model's outputs after moving it between them
time   compares an epoch on two CPU threads and on the GPU
peer   times DIEN beside Torch-RecHub (see dien_peers.py)

It generates its data, unless it is given a snapshot. It imports only `learners`, which runs on
Python 3.12 with torch, DGL, pandas, SciPy, scikit-learn, safetensors and pydantic.
"""

import argparse
import statistics
import sys
import time
from itertools import islice
from pathlib import Path

import extracted
import numpy as np
import synthetic
import torch
from dien_peers import create_peer, iterate_peer_batches
from in_memory import (
    CPU,
    build_config,
    create_model,
    create_task,
    iterate_epochs,
    load_snapshot,
    measure_device_difference,
    train_learner,
)

from learners import devices

LARGE_TABLES = {
    "camel": lambda: extracted.build_camel_tables(synthetic.generate_papers(30_000)),
    "derek": lambda: extracted.generate_tables("derek", 50),
    "dien": lambda: extracted.build_dien_tables(synthetic.generate_interactions(500_000)),
    "metapath2vec": lambda: extracted.build_metapath2vec_tables(synthetic.generate_papers(100_000)),
    "structrl": lambda: extracted.generate_tables("structrl", 20),
}
PEER_TABLES = {
    "9 events a user": lambda: extracted.build_dien_tables(
        *synthetic.generate_short_histories(22_000)
    ),
    "40 events a user": LARGE_TABLES["dien"],
}
PEER_BATCH_COUNT = 100


def check_quality(name, tables, settings, gpu):
    """Random draws differ between devices, so quality is compared within its standard error."""
    on_cpu, on_gpu = (
        train_learner(name, tables, device=device, **settings) for device in (CPU, gpu)
    )
    expected, actual = (result.evaluation.margins for result in (on_cpu, on_gpu))
    difference = max(
        measure_device_difference(on_cpu.model, tables, gpu),
        measure_device_difference(on_gpu.model, tables, CPU),
    )
    print(
        f"{name}: {expected['metric']} {expected['score']:.3f} on the CPU, {actual['score']:.3f} "
        f"on the GPU; moving a model changes its outputs by {difference:.1g} at most",
        flush=True,
    )
    error = max(over["se"] for over in expected["over"].values())
    return difference < 1e-3 and abs(actual["score"] - expected["score"]) < 3 * error + 0.01


def time_epochs(name, data, config, device, count):
    """Return the first training epoch's seconds, set-up included, and the median of `count` more.

    An epoch ends by reading its loss, which synchronizes with the device.
    """
    torch.manual_seed(0)
    config = config.model_copy(update={"epochs": count + 2})
    epochs = iterate_epochs(create_model(name, config, device), data)
    times = [time.perf_counter()]
    for _ in islice((epoch for epoch in epochs if epoch.phase == "training"), count + 1):
        times.append(time.perf_counter())
    epochs.close()
    return times[1] - times[0], statistics.median(np.diff(times[1:]))


def compare_epochs(name, tables, config, gpu):
    """The CPU gets two threads, as on the machine of the other figures."""
    data = create_task(name, tables, config).all_data
    thread_count = torch.get_num_threads()
    torch.set_num_threads(2)
    cpu_first, cpu_seconds = time_epochs(name, data, config, CPU, 1)
    torch.set_num_threads(thread_count)
    gpu_first, gpu_seconds = time_epochs(name, data, config, gpu, 5)
    print(
        f"{name}: {cpu_seconds:.2f} s an epoch on the CPU, {gpu_seconds:.3f} s on the GPU, "
        f"{cpu_seconds / gpu_seconds:.1f}×; set-up and first epoch {cpu_first:.1f} s and "
        f"{gpu_first:.1f} s",
        flush=True,
    )


def compare_with_peer(label, tables, config, gpu):
    """Both train on the events that have a history. The peer's batches are on the GPU already."""
    log = create_task("dien", tables, config).all_data
    cases = log.get_cases_before(np.arange(len(log.events)))
    log.__dict__["is_target"] = cases.end > cases.begin
    rate = 2 * log.is_target.sum() / time_epochs("dien", log, config, gpu, 5)[1]
    peer = create_peer("Torch-RecHub", log, gpu)
    batches = iterate_peer_batches(peer, log, config.batch_size, True, np.random.default_rng(0))
    batches = list(islice(batches, PEER_BATCH_COUNT))
    for _ in range(2):  # The first pass warms up each shape.
        torch.cuda.synchronize()
        start = time.perf_counter()
        for batch in batches:
            peer.take_step(*batch)
    torch.cuda.synchronize()
    peer_rate = sum(len(labels) for _, labels in batches) / (time.perf_counter() - start)
    print(
        f"dien, {label}: {rate:,.0f} samples/s; Torch-RecHub with trimmed batches "
        f"{peer_rate:,.0f}; {rate / peer_rate:.1f}×",
        flush=True,
    )


def main():
    all_tasks = ["check", "time", "peer"]
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("words", nargs="*", metavar="TASK or LEARNER")
    parser.add_argument("--snapshot", type=Path)
    arguments = parser.parse_args()
    if unknown := set(arguments.words) - {*all_tasks, *LARGE_TABLES}:
        parser.error(f"{min(unknown)} is neither a task nor a learner.")
    tasks = [task for task in all_tasks if task in arguments.words] or all_tasks
    names = [name for name in LARGE_TABLES if name in arguments.words] or list(LARGE_TABLES)
    snapshot = arguments.snapshot and load_snapshot(arguments.snapshot)
    gpu = devices.select_device("cuda")
    print(torch.cuda.get_device_name(gpu), "with torch", torch.__version__, flush=True)
    passed = True
    for name in [snapshot[0]] if snapshot else names:
        settings = snapshot[2] if snapshot else extracted.SETTINGS[name]
        config = build_config(name, **settings)
        if "check" in tasks:
            tables = snapshot[1] if snapshot else extracted.generate_tables(name, 1)
            passed &= check_quality(name, tables, settings, gpu)
        if "time" in tasks:
            compare_epochs(name, snapshot[1] if snapshot else LARGE_TABLES[name](), config, gpu)
        if "peer" in tasks and name == "dien" and snapshot:
            compare_with_peer(arguments.snapshot.name, snapshot[1], config, gpu)
        elif "peer" in tasks and name == "dien":
            for label, generate_tables in PEER_TABLES.items():
                compare_with_peer(label, generate_tables(), config, gpu)
    return passed


if __name__ == "__main__":
    sys.exit(not main())
