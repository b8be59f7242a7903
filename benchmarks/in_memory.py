"""Train and query learners on extracted tables, with no database. It imports only `learners`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from learners import training
from learners.checkpoint import Checkpoint
from learners.interfaces import get_model_class, get_task_class
from learners.registry import get_spec

CPU = torch.device("cpu")


def ignore_progress(label, done, total):
    pass


def build_config(learner, preset="default", **settings):
    return get_spec(learner).build_config(preset, settings)


def load_snapshot(directory):
    """Return a snapshot's learner, tables and settings."""
    record = json.loads(Path(directory, "snapshot.json").read_text())
    tables = {
        name: pd.read_parquet(Path(directory, f"{index}.parquet"))
        for index, name in enumerate(record["rows"])
    }
    return record["learner"], tables, record["settings"]


def create_model(learner, config, device=CPU):
    return get_model_class(learner)(config, 0, device)


def create_task(learner, tables, config):
    return get_task_class(learner)(tables, config, 0)


def fit_model(learner, config, data, task=None):
    """Return a model after one fit on `data`. With a `task`, its best epoch is restored."""
    model = create_model(learner, config)
    training.fit_model(model, data, "", ignore_progress, task)
    return model


def iterate_epochs(model, data):
    return model.fit_epochs(data, Checkpoint())


def train_learner(learner, tables, preset="default", *, device=CPU, final_refit=True, **settings):
    """Run the whole training protocol, and return its TrainingResult."""
    config = build_config(learner, preset, **settings)
    return training.train_learner(
        learner, tables, config, 0, device, ignore_progress, final_refit=final_refit
    )


def predict_rows(model, tables, queries=None, top=3):
    return model.build_predictor(tables).predict_batch(queries, tables, model.config, top)


def compute_vectors(model, tables):
    """Return the published vectors, by label."""
    return model.build_predictor(tables).compute_outputs(tables).vectors


def measure_device_difference(model, tables, device):
    """Return the most that a coordinate or a score changes when `model` is loaded on `device`."""
    moved = type(model)(model.config, model.seed, device)
    moved.load_state(model.get_state())
    expected, actual = (
        [vectors.values for vectors in compute_vectors(copy, tables).values()]
        + [np.sort(predict_rows(copy, tables).select_dtypes(float), axis=0)]
        for copy in (model, moved)
    )
    return max(abs(a - b).max(initial=0) for a, b in zip(actual, expected, strict=True))


def evaluate_paper_variants(variants, snapshot):
    """Print the test metrics of the `paper` preset with each dictionary of settings."""
    learner, tables, _ = load_snapshot(snapshot)
    for settings in variants:
        result = train_learner(learner, tables, "paper", final_refit=False, **settings)
        print(settings, result.evaluation.protocol, result.evaluation.rows[0], flush=True)
