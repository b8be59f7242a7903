"""What every learner must do. A new learner is covered through the `DATASET` of its package."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from graph_state import clear_graph, ingest_synthetic_rows
from in_memory import CPU, ignore_progress

from graphstore.schema import Schema
from learners import LEARNER_NAMES, checkpoint, training
from learners.registry import get_spec, get_synthetic_dataset
from walklore import Walklore, gate, prediction, runs, snapshots
from walklore.plan import ModelPlan


@dataclass
class LearnerCase:
    """A learner with its extracted tables, and the result of training on them."""

    name: str
    tables: dict
    settings: dict

    def __post_init__(self):
        self.dataset = get_synthetic_dataset(self.name)
        self.result = self.train_model()
        self.config = self.result.model.config
        self.plan = get_spec(self.name).build_plan(self.config, None)
        self.catalog, self.histories = self.plan.split_tables(self.tables)

    def train_model(
        self,
        tables=None,
        *,
        seed=0,
        preset="default",
        progress=ignore_progress,
        directory=None,
        **settings,
    ):
        config = get_spec(self.name).build_config(preset, self.settings | settings)
        return training.train_learner(
            self.name,
            tables or self.tables,
            config,
            seed,
            CPU,
            progress,
            checkpoint_directory=directory,
        )

    def save_run(self, directory, result):
        plan = ModelPlan(self.name, self.name, self.plan, Schema())
        return runs.save_run(directory, plan, self.tables, result, "default")

    def build_predictor(self, result):
        return result.model.build_predictor(self.catalog)

    def predict_rows(self, predictor, has_unknown_ids):
        queries = pd.DataFrame(self.dataset.unknown_queries) if has_unknown_ids else None
        return predictor.predict_batch(queries, self.histories, self.config, 3)

    def has_same_vectors(self, predictor):
        """Return whether `predictor` gives exactly the vectors of `self.result`."""
        actual, expected = (
            p.compute_outputs(self.histories).vectors
            for p in (predictor, self.build_predictor(self.result))
        )
        return all(np.array_equal(actual[label].values, v.values) for label, v in expected.items())

    def shuffle_labels(self):
        """Return tables in which the labels are independent of everything else."""
        name, *columns = self.dataset.label_columns
        table, rng = self.tables[name], np.random.default_rng(0)
        if len(columns) == 1:
            lists = table[columns[0]]
            values = [
                np.split(rng.permutation(np.concatenate(lists)), lists.map(len).cumsum()[:-1])
            ]
        else:
            order = rng.permutation(len(table))
            values = [table[column].to_numpy()[order] for column in columns]
        return self.tables | {name: table.assign(**dict(zip(columns, values, strict=True)))}


@pytest.fixture(scope="module", params=LEARNER_NAMES, name="case")
def create_case(request, server, tmp_path_factory):
    name = request.param
    with Walklore(tmp_path_factory.mktemp("contract"), environment=server) as lore:
        clear_graph(lore)
        ingest_synthetic_rows(lore, name, 0.7)
        snapshot = lore.extract(name, settings=get_synthetic_dataset(name).test_settings)
    tables = snapshots.load_snapshot(snapshot, name)
    return LearnerCase(name, tables, snapshots.read_snapshot_settings(snapshot, name))


def compute_margin(result):
    """Return how far the model is above the best baseline, in standard errors."""
    return min(o["margin"] / (o["se"] or 1) for o in result.evaluation.margins["over"].values())


def test_learner_beats_baselines_on_planted_data(case):
    assert compute_margin(case.result) > 2


def test_shuffled_labels_give_no_margin_and_fail_the_gate(case, tmp_path):
    shuffled = case.train_model(case.shuffle_labels())
    assert compute_margin(shuffled) < 2
    good = case.save_run(tmp_path / "good", case.result).metadata
    bad = case.save_run(tmp_path / "bad", shuffled).metadata
    live_summary = gate.summarize_run(good)
    assert gate.judge_run(good, live_summary).passed
    assert any("margin over" in reason for reason in gate.judge_run(bad, live_summary).reasons)


def test_training_is_deterministic_even_if_interrupted(case, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "MAX_OVERHEAD", np.inf)
    stages_to_interrupt, reports = ["Fitting", "Refitting on all data"], []

    def interrupt_fit(label, done, total):
        reports.append((label, done))
        if stages_to_interrupt and (label, done) == (stages_to_interrupt[0], 1):
            raise KeyboardInterrupt(stages_to_interrupt.pop(0))

    while True:
        with suppress(KeyboardInterrupt):
            resumed = case.train_model(progress=interrupt_fit, directory=tmp_path)
            break
    assert ("Fitting, resumed", 1) in reports and ("Fitting, resumed", 0) not in reports
    assert resumed.evaluation == case.result.evaluation
    assert case.has_same_vectors(case.build_predictor(resumed))
    assert not case.has_same_vectors(case.build_predictor(case.train_model(seed=1, epochs=1)))


def test_other_presets_reduce_the_loss(case):
    for preset in get_spec(case.name).presets.keys() - {"default"}:
        curve = pd.DataFrame(case.train_model(preset=preset, epochs=3).curve)
        losses = curve["loss"][curve["phase"] == "training"]
        assert losses.iloc[-1] < losses.iloc[0]


def test_loaded_run_predicts_the_same_for_known_and_unknown_ids(case, tmp_path):
    run = case.save_run(tmp_path / "run", case.result)
    loaded = prediction.load_predictor(run, case.catalog, "cpu")
    assert case.has_same_vectors(loaded)
    for has_unknown_ids in (False, True):
        actual = case.predict_rows(loaded, has_unknown_ids)
        expected = case.predict_rows(case.build_predictor(case.result), has_unknown_ids)
        pd.testing.assert_frame_equal(actual, expected)
        assert len(actual) and actual.notna().all(axis=None)


def test_predictor_calls_do_not_affect_each_other(case):
    predictor = case.build_predictor(case.result)
    expected = case.predict_rows(predictor, has_unknown_ids=False)
    case.predict_rows(predictor, has_unknown_ids=True)
    predictor.compute_outputs(case.histories)
    pd.testing.assert_frame_equal(case.predict_rows(predictor, has_unknown_ids=False), expected)


def test_outputs_match_the_plan(case):
    outputs = case.build_predictor(case.result).compute_outputs(case.histories)
    assert outputs.vectors and set(outputs.vectors) <= set(case.plan.labels)
    assert set(outputs.links) <= {link.name for link in case.plan.links}
    for vectors in outputs.vectors.values():
        assert np.isfinite(vectors.values).all() and vectors.values.any(1).all()
