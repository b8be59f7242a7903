"""StructRL's variants, its substructure search beside networkx, and its memory at scale.

python benchmarks/structrl.py variants SNAPSHOT
python benchmarks/structrl.py search SNAPSHOT
python benchmarks/structrl.py scale 100000
"""

import resource
import sys
import time
from functools import partial
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import torch
from in_memory import compute_vectors, evaluate_paper_variants, load_snapshot, train_learner

from learners.structrl.data import VisitLog
from learners.structrl.substructures import find_cycle_edges

VARIANTS = ({}, {"substructures": "nodes"}, {"substructures": "circles"}, {"adversary": 0})


def compare_cycle_search(snapshot):
    """Find cycles of up to three moves in each user's whole graph. Building graphs is not timed."""
    torch.set_num_threads(1)
    visits = VisitLog.from_tables(load_snapshot(snapshot)[1])
    moves = visits.count_transitions(visits.get_histories(np.arange(len(visits.users))))
    size = len(visits.categories) + 1
    matrices = []
    for user in range(len(visits.users)):
        matrix = moves[[user]].toarray().reshape(size, size)
        visited = np.flatnonzero(matrix.sum(0) + matrix.sum(1))
        matrices.append(matrix[np.ix_(visited, visited)])
    graphs = [nx.DiGraph(matrix) for matrix in matrices]

    start = time.process_time()
    expected = [
        {edge for c in nx.simple_cycles(graph, 3) if len(c) > 1 for edge in pairwise(c + c[:1])}
        for graph in graphs
    ]
    middle = time.process_time()
    actual = [find_cycle_edges(torch.from_numpy(matrix)[None], 3, 1)[0] for matrix in matrices]
    end = time.process_time()
    is_equal = expected == [set(map(tuple, edges.nonzero().tolist())) for edges in actual]
    print(f"networkx {middle - start:.2f} s, walklore {end - middle:.3f} s, same edges: {is_equal}")


def measure_scale(user_count, category_count=400, checkin_count=30):
    rng, user_count = np.random.default_rng(0), int(user_count)
    names = np.array([f"category-{n}" for n in range(category_count)], object)
    favourites = rng.integers(category_count, size=(user_count, 12))
    choices = rng.geometric(0.25, (user_count, checkin_count)) % 12
    walks = names[np.take_along_axis(favourites, choices, 1)]
    times = rng.uniform(600, 86_400, walks.shape).cumsum(1)
    columns = {"categories": walks, "pois": walks, "times": times, "offsets": 0 * times}
    table = pd.DataFrame({"user": range(user_count)} | {k: list(v) for k, v in columns.items()})
    start, tables = time.perf_counter(), {"visits": table}
    compute_vectors(train_learner("structrl", tables).model, tables)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{user_count:,} users: {time.perf_counter() - start:.0f} s, {peak:.2f} GB")


if __name__ == "__main__":
    tasks = {
        "variants": partial(evaluate_paper_variants, VARIANTS),
        "search": compare_cycle_search,
        "scale": measure_scale,
    }
    tasks[sys.argv[1]](sys.argv[2])
