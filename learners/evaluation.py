"""Measure a model and its baselines on the same held-out cases."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from learners import Progress
from learners.arrays import Array
from learners.charts import Chart
from learners.interfaces import Predictor, Task

CALIBRATION_BIN_COUNT = 10


@dataclass(frozen=True)
class Evaluation:
    """As stored in run.json."""

    protocol: str
    rows: list[dict[str, Any]]
    """One per scorer: `scorer`, `baseline`, the headline metric, its `se`, then other metrics."""
    details: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    margins: dict[str, Any] | None = None
    """What the quality gate judges: the model's score, and its margin over each baseline."""
    charts: list[Chart] = field(default_factory=list)


def evaluate_predictors[D](
    task: Task[D, Any, Any], fit_predictor: Callable[[D], Predictor[Any]], progress: Progress
) -> Evaluation:
    """Measure the predictor from `fit_predictor`, and the baselines, on each test fold."""
    fold_results: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for fold in task.iterate_test_folds():
        predictor = fit_predictor(fold.training_data)
        progress("Testing", 0, None)
        baselines = task.build_baselines(fold)
        scorers = task.build_scorers(predictor, fold.cases)
        for name, scorer in (scorers | baselines).items():
            fold_results[name].append(task.compute_metrics(scorer, fold.cases))
    if not fold_results:
        return Evaluation(f"{task.untested_reason}, so nothing was measured.", [])
    results = {name: pd.concat(parts, ignore_index=True) for name, parts in fold_results.items()}
    metrics = {name: task.collect_metrics(frame) for name, frame in results.items()}
    margins = _compute_margins(
        task.gate_metric,
        metrics[task.select_gate_scorer(list(scorers))][task.gate_metric],
        {n: metrics[n][task.gate_metric] for n in baselines if n not in task.ungated_baselines},
    )
    rows = [_summarize_metrics(name, name in baselines, metrics[name]) for name in metrics]
    report = task.build_report(results, predictor)
    return Evaluation(report.protocol, rows, report.details, margins, report.charts)


def check_refit(task: Task[Any, Any, Any], predictor: Predictor[Any]) -> dict[str, float]:
    """Return the gate metric's `score` and `se` on cases that `predictor` was trained on."""
    cases = task.sample_refit_cases()
    scorers = task.build_scorers(predictor, cases)
    results = task.compute_metrics(scorers[task.select_gate_scorer(list(scorers))], cases)
    values = task.collect_metrics(results)[task.gate_metric]
    return {"score": float(values.mean()), "se": compute_standard_error(values)}


def compute_standard_error(values: Array) -> float:
    return float(np.std(values) / np.sqrt(max(len(values) - 1, 1)))


def compute_ranks(scores: Array, target_scores: Array) -> Array:
    """Return the rank from 1 of each of `target_scores` in its row of `scores`.

    Ties share their middle rank.
    """
    higher_counts = (scores > target_scores[:, None]).sum(-1)
    return higher_counts + ((scores == target_scores[:, None]).sum(-1) + 1) / 2


def compute_calibration_error(probabilities: Array, outcomes: Array) -> float:
    """Return the mean absolute difference between the two, within bins of equal width."""
    bins = np.minimum(probabilities * CALIBRATION_BIN_COUNT, CALIBRATION_BIN_COUNT - 1).astype(int)
    return float(np.abs(np.bincount(bins, probabilities - outcomes)).sum() / len(bins))


def _summarize_metrics(
    scorer: str, is_baseline: bool, metrics: Mapping[str, Array]
) -> dict[str, Any]:
    """Return each metric's mean, and the standard error of the first."""
    (headline, values), *others = metrics.items()
    return {
        "scorer": scorer,
        "baseline": is_baseline,
        headline: float(values.mean()),
        "se": compute_standard_error(values) if len(values) > 1 else None,
        **{name: float(other.mean()) for name, other in others},
    }


def _compute_margins(metric: str, values: Array, baselines: Mapping[str, Array]) -> dict[str, Any]:
    """Paired differences have a smaller standard error than the difference of two means."""
    differences = {name: values - baseline for name, baseline in baselines.items()}
    margins = {
        name: {"margin": float(difference.mean()), "se": compute_standard_error(difference)}
        for name, difference in differences.items()
    }
    return {"metric": metric, "score": float(values.mean()), "cases": len(values), "over": margins}
