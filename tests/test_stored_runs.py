"""Format-1 runs and snapshots that walklore 0.1.0 wrote: see scripts/make_run_fixtures.py."""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from learners.registry import get_spec
from walklore import Walklore, prediction, runs, snapshots

ARCHIVE = Path(__file__).with_name("data") / "runs-0.1.0.tar.xz"


@pytest.fixture(
    scope="module", name="directory", params=["camel", "derek", "dien", "metapath2vec", "structrl"]
)
def extract_learner_directory(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("stored")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(path)
    return path / request.param


def test_run_gives_its_original_predictions_and_vectors(directory):
    run = runs.load_run(directory / "run")
    config = runs.build_run_config(run)
    tables = snapshots.load_snapshot(directory / "snapshot", run.learner)
    catalog, histories = get_spec(run.learner).build_plan(config, None).split_tables(tables)
    predictor = prediction.load_predictor(run, catalog, "cpu")

    expected = pd.read_parquet(directory / "predictions.parquet")
    actual = predictor.predict_batch(None, histories, config, 3)
    assert len(expected)
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, atol=1e-4)
    vectors = predictor.compute_outputs(histories).vectors
    assert list(vectors) == run.record["labels"]
    for label, actual_vectors in vectors.items():
        assert list(actual_vectors.keys) == list(run.vectors(label).index)
        np.testing.assert_allclose(actual_vectors.values, run.vectors(label), atol=1e-4)


def test_run_can_be_evaluated_and_reported(directory, tmp_path):
    with Walklore(tmp_path, environment={}) as lore:
        assert lore.evaluate(directory.name, directory / "run")["scorer"][0] == directory.name
        assert "<svg" in lore.report(directory / "run", tmp_path / "report.html").read_text()


def test_snapshot_can_be_trained_on(directory, tmp_path):
    with Walklore(tmp_path, environment={}) as lore:
        run = lore.train(directory.name, snapshot=directory / "snapshot")
    expected = runs.load_run(directory / "run")
    assert run.record["sizes"] == expected.record["sizes"]
    assert (
        run.record["evaluation"]["margins"]["cases"]
        == expected.metadata.evaluation.margins["cases"]
    )
