"""DIEN on amazon-beauty's fixed pairs, beside baselines and peers. DIRECTORY holds its files.

python benchmarks/dien.py quality DIRECTORY [VARIANT...]  AUC on pairs_test
python benchmarks/dien.py rate DIRECTORY                  samples per CPU-second
python benchmarks/dien.py curves DIRECTORY                CPU seconds to the peers' best AUC

dien_peers.py says how to install the peers.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from dien_peers import MAX_LENGTH, PEERS, create_peer, iterate_peer_batches, pad_histories
from in_memory import build_config, create_model, create_task, fit_model, iterate_epochs
from sklearn.metrics import roc_auc_score

from learners.arrays import iterate_blocks
from learners.dien import SPEC
from learners.dien.baselines import DienBaselines
from learners.dien.data import InteractionLog, ItemCatalog

BATCH_SIZES = (256, 2048)
VARIANTS = {
    "default": ("default", {}),
    "paper": ("paper", {}),
    "agru": ("paper", {"gru": "agru"}),
    "aigru": ("paper", {"gru": "aigru"}),
    "no-auxiliary": ("paper", {"auxiliary": "none"}),
}


def read_tables(directory, held_out_count):
    """Return what `extract` would, without each user's last `held_out_count` events."""
    events = pd.read_csv(directory / "events.csv.gz").sort_values(["user_id", "position"])
    events = events[events.groupby("user_id").cumcount(ascending=False) >= held_out_count]
    events = events.assign(hours=-1, actions="", clicked=-1)
    names = {"user_id": "user", "item_id": "items", "position": "order"}
    items = pd.read_csv(directory / "items.csv.gz", dtype={"category": str})
    return {
        "histories": events.groupby("user_id").agg(list).reset_index().rename(columns=names),
        "items": items.rename(columns={"item_id": "item"}).assign(eligible=True),
        "users": pd.DataFrame(columns=["user", "values"]),
    }


def build_log(tables):
    return InteractionLog.from_tables(tables, ItemCatalog(tables["items"]), build_config("dien"), 0)


def read_pairs(directory, split, log):
    """Return the cases, the items and the labels of the fixed pairs."""
    rows = pd.read_csv(directory / f"pairs_{split}.csv.gz")
    cases = log.get_current_cases(log.users.get_indices(rows["user_id"]))
    return cases, log.items.index.get_indices(rows["item_id"])[:, None], rows["label"]


def score_pairs(model, log, cases, items):
    predictor = model.build_predictor({"items": log.items.table})
    return predictor.combine_scores(predictor.build_scorer(log).score_candidates(cases, items))


def measure_quality(directory, *names):
    """The last events, which the pairs are made of, are in neither the model nor the histories."""
    tables = read_tables(directory, held_out_count=1)
    log = build_log(tables)
    cases, items, labels = read_pairs(directory, "test", log)
    baselines = DienBaselines(log)
    for score_items in (baselines.score_popularity, baselines.score_cooccurrence):
        blocks = iterate_blocks(len(cases), len(log.items))
        scores = [score_items(log.count_history_items(cases[b]), items[b]) for b in blocks]
        print(f"{score_items.__name__}: {roc_auc_score(labels, np.concatenate(scores)):.4f}")
    for name in names or VARIANTS:
        config = SPEC.build_config(*VARIANTS[name])
        task = create_task("dien", tables, config)
        model = fit_model("dien", config, task.validation_fold.training_data, task)
        settings = task.tune_parameters(model.build_predictor(task.catalog))
        model = fit_model("dien", model.config.model_copy(update=settings), log)
        auc = roc_auc_score(labels, score_pairs(model, log, cases, items))
        print(f"{name} ({model.config.epochs} epochs): {auc:.4f}", flush=True)


def measure_peer_rate(name, log, batch_size, is_trimmed):
    peer = create_peer(name, log)
    rng = np.random.default_rng(0)
    batches = list(iterate_peer_batches(peer, log, batch_size, is_trimmed, rng))
    batches = batches if is_trimmed else batches[: 1 + 16_384 // batch_size]
    peer.take_step(*batches[0])
    start = time.process_time()
    for batch in batches[1:]:
        peer.take_step(*batch)
    return sum(len(labels) for _, labels in batches[1:]) / (time.process_time() - start)


def measure_walklore_rate(log, batch_size):
    """Time the second epoch, batch building included."""
    model = create_model("dien", build_config("dien", "paper", batch_size=batch_size))
    epochs = iterate_epochs(model, log)
    next(epochs)
    start = time.process_time()
    next(epochs)
    return 2 * log.is_target.sum() / (time.process_time() - start)


def compare_rates(directory):
    tables = read_tables(directory, held_out_count=2)
    real = build_log(tables)
    real = real.select_events(real.events.user % 2 == 0)
    real.__dict__["is_target"] = real.events.order > 0  # The peers need a history.
    items = np.random.default_rng(0).choice(tables["items"]["item"], (260, 5 * MAX_LENGTH))
    constants = {"order": range(5 * MAX_LENGTH), "hours": -1, "actions": "", "clicked": -1}
    columns = {name: list(np.broadcast_to(value, items.shape)) for name, value in constants.items()}
    tables["histories"] = pd.DataFrame({"user": range(260), "items": list(items), **columns})
    full = build_log(tables)
    full.__dict__["is_target"] = full.events.order >= MAX_LENGTH  # Every history is then full.
    for lengths, log in (("real", real), (f"all {MAX_LENGTH}", full)):
        for size in BATCH_SIZES:
            rates = {"walklore": measure_walklore_rate(log, size)}
            for name in PEERS:
                rates[name] = measure_peer_rate(name, log, size, is_trimmed=False)
                if log is real:
                    rates[f"{name} trimmed"] = measure_peer_rate(name, log, size, is_trimmed=True)
            figures = "; ".join(f"{name} {value:,.0f}" for name, value in rates.items())
            print(f"{lengths} lengths, batch {size}: {figures}", flush=True)


def compare_curves(directory):
    """Print AUC on pairs_valid against CPU seconds of training. Peers are scored twice an epoch."""
    log = build_log(read_tables(directory, held_out_count=2))
    cases, items, labels = read_pairs(directory, "valid", log)
    for preset in SPEC.presets:
        model = create_model("dien", build_config("dien", preset, epochs=3, dimension=18))
        seconds, start = 0, time.process_time()
        for _ in iterate_epochs(model, log):
            seconds += time.process_time() - start
            auc = roc_auc_score(labels, score_pairs(model, log, cases, items))
            print(f"walklore {preset}: {auc:.4f} at {seconds:.0f} s", flush=True)
            start = time.process_time()
    histories, rng = pad_histories(log, cases), np.random.default_rng(0)
    for name in PEERS:
        peer, seconds, curve = create_peer(name, log), 0, [0]
        while len(curve) - np.argmax(curve) <= 2:
            batches = list(iterate_peer_batches(peer, log, 256, False, rng))
            for half in (batches[::2], batches[1::2]):
                start = time.process_time()
                for batch in half:
                    peer.take_step(*batch)
                seconds += time.process_time() - start
                scores = [
                    peer.score_batch(peer.build_batch(histories[b], items[b, 0] + 1, rng))
                    for b in iterate_blocks(len(cases), 4096)
                ]
                curve.append(roc_auc_score(labels, np.concatenate(scores)))
                print(f"{name}: {curve[-1]:.4f} at {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    task, directory, *variants = sys.argv[1:]
    if task != "quality":
        torch.set_num_threads(1)
    tasks = {"quality": measure_quality, "rate": compare_rates, "curves": compare_curves}
    tasks[task](Path(directory), *variants)
