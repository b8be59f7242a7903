"""The extracted heterograph and bulk walks on it. The only module that imports DGL."""

import os
import sys
from collections.abc import Mapping
from itertools import cycle, islice
from types import ModuleType

import numpy as np
import torch
from scipy import sparse

from learners.arrays import Array
from learners.metapath import MetaPath, Step
from learners.spec import Pattern

# Without a named backend DGL prints a notice and writes to the user's home.
os.environ["DGLBACKEND"] = "pytorch"
# GraphBolt, which we do not use, is built for old versions of torch and would fail the import.
sys.modules.setdefault("dgl.graphbolt", ModuleType("dgl.graphbolt"))

import dgl  # noqa: E402

Relations = Mapping[Pattern, sparse.csr_array]
"""For each kind of relationship, a matrix from its start nodes to its end nodes."""


def build_adjacency_matrix(relations: Relations, step: Step) -> sparse.csr_array:
    """Return a matrix with a 1 wherever `step` leads from a row's node to a column's."""
    matrices = [
        relations[p] if is_forward else relations[p].T
        for p, is_forward in step.list_directions()
        if p in relations
    ]
    return sparse.csr_array(sum(matrices[1:], matrices[0]) != 0, dtype=np.float32)


class Walker:
    def __init__(self, relations: Relations, path: MetaPath) -> None:
        edges, node_counts = {}, {}
        for index, step in enumerate(path):
            matrix = build_adjacency_matrix(relations, step)
            node_counts[step.source], node_counts[step.target] = matrix.shape
            sources, targets = matrix.nonzero()
            if step.optional:
                isolated = np.setdiff1d(np.arange(matrix.shape[0]), sources)
                sources, targets = np.append(sources, isolated), np.append(targets, isolated)
            edges[step.source, str(index), step.target] = (
                torch.from_numpy(sources).long(),
                torch.from_numpy(targets).long(),
            )
        self._graph = dgl.heterograph(edges, node_counts)
        self._types = [name for _, name, _ in edges]

    def draw_walks(self, starts: Array, step_count: int, seed: int) -> Array:
        """Return a row of `step_count` + 1 node indices per start, with −1 after a dead end."""
        dgl.seed(seed % 2**31)
        path = list(islice(cycle(self._types), step_count))
        nodes = torch.from_numpy(starts).long()
        return dgl.sampling.random_walk(self._graph, nodes, metapath=path)[0].numpy()
