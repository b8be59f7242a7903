"""Charts as data, which a run stores and the report draws."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from learners.arrays import Array

LIST_LENGTHS = (1, 2, 3, 5, 10, 20, 50, 100)


@dataclass(frozen=True)
class Chart:
    kind: Literal["lines", "bars", "calibration", "graph"]
    title: str
    caption: str
    x: str
    y: str
    rows: list[tuple[Any, ...]]
    """Series, x and y. For a graph: source, target, weight, and whether the edge is on a cycle."""


def build_recall_chart(subject: str, ranks: Mapping[str, Array]) -> Chart:
    """Return the recall of each scorer in `ranks` by list length. `subject` is what is found."""
    rows = [(name, k, float(np.mean(r <= k))) for name, r in ranks.items() for k in LIST_LENGTHS]
    caption = f"The share of {subject} found in a list of that length."
    return Chart("lines", "How long a list must be", caption, "list length", "found", rows)
