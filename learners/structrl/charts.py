"""A chart of a transition graph, with the edges on short cycles marked."""

import numpy as np
import torch

from learners.charts import Chart
from learners.structrl.data import VisitLog
from learners.structrl.substructures import find_cycle_edges

MAX_EDGES = 22
MIN_USERS = 10


def build_transition_chart(visits: VisitLog, title: str, min_users: int = MIN_USERS) -> Chart:
    """Only transitions of at least `min_users` users are shown, so that they reveal nobody's."""
    transitions = visits.count_transitions(visits.get_histories(np.arange(len(visits.users))))
    size = len(visits.categories) + 1
    cells, inverse, user_counts = np.unique(
        transitions.indices, return_inverse=True, return_counts=True
    )
    counts = np.bincount(inverse, transitions.data)
    shown = np.flatnonzero((user_counts >= min_users) & (cells // size != cells % size))
    shown = shown[np.argsort(-counts[shown], kind="stable")[:MAX_EDGES]]
    nodes, endpoints = np.unique(np.divmod(cells[shown], size), return_inverse=True)
    sources, targets = endpoints.reshape(2, -1)
    adjacency = torch.zeros(1, len(nodes), len(nodes))
    adjacency[0, sources, targets] = 1
    is_on_cycle = find_cycle_edges(adjacency, 3, 1)[0]
    names = np.append(visits.categories.keys, "other")[nodes]
    rows = [
        (str(names[source]), str(names[target]), float(count), bool(is_on_cycle[source, target]))
        for source, target, count in zip(sources, targets, counts[shown], strict=True)
    ]
    caption = "The commonest moves, thicker for more. Orange ones lie on a circle of two or three."
    return Chart("graph", title, caption, "", "", rows)
