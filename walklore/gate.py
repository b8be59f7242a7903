"""The quality gate. It compares recorded metrics only, and scores no model itself."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from learners.arrays import Tables
from walklore.records import RunRecord, Verdict

MIN_CASES = 30
SEED_NOISE = 0.005
"""How much a metric varies between seeds, however many cases there are."""
BASELINE_TOLERANCE = 2
REGRESSION_TOLERANCE = 3
"""In standard errors: how far a run may be below a baseline, and how far a margin may fall."""
MAX_MARGIN_LOSS = 1 / 3
MAX_INPUT_LOSS = 0.25
"""The fractions of a margin, and of an input column, that a run may lose."""
MIN_INPUT_SIZE = 50

Summary = Mapping[str, Any]


def count_input_values(tables: Tables) -> dict[str, int]:
    """Return the number of values in each column, where a list counts as its entries."""
    return {
        f"{name}.{column}": sum(
            len(cell) if isinstance(cell, list | np.ndarray) else 1
            for cell in table[column].dropna()
        )
        for name, table in tables.items()
        for column in table
    }


def summarize_run(record: RunRecord) -> Summary:
    """Return what the run node stores, so that any home can judge the next run."""
    return {"sizes": record.sizes, "margins": record.evaluation.margins}


def judge_run(record: RunRecord, live_summary: Summary) -> Verdict:
    margins = record.evaluation.margins
    live_margins = live_summary.get("margins")
    reasons = [
        *_check_input_sizes(record.sizes, live_summary.get("sizes", {})),
        *(
            f"its {label} vectors are mostly unusable or all alike"
            for label in record.refit["degenerate"]
        ),
    ]
    if not margins or margins["cases"] < MIN_CASES:
        case_count = margins["cases"] if margins else 0
        note = f"{case_count} test cases are too few to judge its quality, which takes {MIN_CASES}"
        return Verdict(passed=not reasons, reasons=reasons, notes=[note])
    reasons += [*_check_refit(margins, record.refit), *_check_baselines(margins)]
    if (
        live_margins
        and live_margins["cases"] >= MIN_CASES
        and live_margins["metric"] == margins["metric"]
    ):
        reasons += _check_regression(margins, live_margins)
    return Verdict(passed=not reasons, reasons=reasons, notes=[])


def _check_input_sizes(sizes: Mapping[str, int], live_sizes: Mapping[str, int]) -> Iterator[str]:
    losses = {
        name: 1 - sizes[name] / size
        for name, size in live_sizes.items()
        if name in sizes and size >= MIN_INPUT_SIZE
    }
    if losses and losses[worst := max(losses, key=losses.__getitem__)] > MAX_INPUT_LOSS:
        yield f"its input has shrunk, {worst} from {live_sizes[worst]:,} to {sizes[worst]:,}"


def _check_refit(margins: Summary, refit: Summary) -> Iterator[str]:
    """The refit was trained on the test cases, so only a low score on them is informative."""
    largest_margin = max(over["margin"] for over in margins["over"].values())
    noise = REGRESSION_TOLERANCE * math.hypot(refit["se"], SEED_NOISE)
    if not refit["score"] >= margins["score"] - max(noise, MAX_MARGIN_LOSS * largest_margin):
        yield (
            f"refitted on all data, its {margins['metric']} fell "
            f"from {margins['score']:.3f} to {refit['score']:.3f}"
        )


def _check_baselines(margins: Summary) -> Iterator[str]:
    for name, over in margins["over"].items():
        if over["margin"] < -BASELINE_TOLERANCE * math.hypot(over["se"], SEED_NOISE):
            yield f"its {margins['metric']} is {-over['margin']:.3f} below that of {name}"


def _check_regression(margins: Summary, live_margins: Summary) -> Iterator[str]:
    """Every baseline counts: if the best one is always close, the weakest shows a lost signal."""
    for name, new in margins["over"].items():
        live = live_margins["over"].get(name, new)
        noise = REGRESSION_TOLERANCE * math.hypot(new["se"], live["se"], SEED_NOISE)
        if live["margin"] - new["margin"] > max(noise, MAX_MARGIN_LOSS * live["margin"]):
            yield (
                f"its margin over {name} fell from the live run's "
                f"{live['margin']:.3f} to {new['margin']:.3f}"
            )
