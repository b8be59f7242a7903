"""DEREK's variants, and its cost beside scikit-learn's cross-validated logistic regression.

python benchmarks/derek.py variants SNAPSHOT
python benchmarks/derek.py cost SNAPSHOT
"""

import multiprocessing
import resource
import sys
import time
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from in_memory import build_config, create_task, evaluate_paper_variants, fit_model, load_snapshot
from joblib.externals.loky import get_reusable_executor
from scipy import sparse
from sklearn.linear_model import LogisticRegressionCV

from learners.derek.attributes import encode_labels

VARIANTS = ({}, {"fill": "dif"}, {"fill": "none"}, {"shared": False})


def time_fit(snapshot, copy_count, includes_peer):
    """Fit on `copy_count` copies of every user, each without a random tenth of their ratings."""
    config = build_config("derek")
    data = create_task("derek", load_snapshot(snapshot)[1], config).all_data
    data = data[np.tile(np.arange(len(data.users)), copy_count)]
    ratings = data.values.tocoo()
    is_kept = np.random.default_rng(0).random(ratings.nnz) > 0.1 * (copy_count > 1)
    data = replace(
        data,
        values=sparse.csr_array(
            (ratings.data[is_kept], (ratings.row[is_kept], ratings.col[is_kept]))
        ),
    )
    del ratings, is_kept
    start = time.perf_counter()
    model = fit_model("derek", config, data)
    model.get_state()  # This includes the calibration, which is computed on first use.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(
        f"derek, {len(data.users):,} users: {time.perf_counter() - start:.1f} s, {peak:.2f} GB",
        flush=True,
    )
    if includes_peer:
        scaler = model.transform.scaler
        inputs = scaler.compute_tfidf(scaler.scale_ratings(data))
        start = time.perf_counter()
        for labels in encode_labels(model.attributes, data).T:
            LogisticRegressionCV(n_jobs=torch.get_num_threads()).fit(inputs, labels)
        print(f"LogisticRegressionCV: {time.perf_counter() - start:.1f} s", flush=True)
        get_reusable_executor().shutdown()  # Its idle workers would hold this process for 300 s.


def measure_cost(snapshot):
    for copy_count in (1, 10):  # Each runs in its own process, which has its own peak memory.
        child = multiprocessing.get_context("spawn").Process(
            target=time_fit, args=(snapshot, copy_count, copy_count == 1)
        )
        child.start()
        child.join()


if __name__ == "__main__":
    tasks = {"variants": partial(evaluate_paper_variants, VARIANTS), "cost": measure_cost}
    tasks[sys.argv[1]](sys.argv[2])
