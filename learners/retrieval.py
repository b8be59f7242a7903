"""Exact top-k search and ranking by inner product, on the device that holds the vectors."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from learners.arrays import BLOCK_CELLS, Array, iterate_blocks
from learners.devices import copy_to_device
from learners.matrices import get_row_indices

GPU_BLOCK_CELLS = 2**26


@dataclass(frozen=True)
class VectorIndex:
    """Scores an item as query · vector + bias. A bias of −inf excludes it for every query."""

    vectors: Tensor
    bias: Tensor

    def compute_scores(self, queries: Tensor, excluded: sparse.csr_array | None = None) -> Tensor:
        """Return queries × items of scores, with −inf at the entries of `excluded`."""
        scores = torch.addmm(self.bias, queries, self.vectors.T)
        if excluded is not None:
            cells = get_row_indices(excluded) * len(self.vectors) + excluded.indices
            scores.view(-1).index_fill_(0, copy_to_device(cells, scores.device), -torch.inf)
        return scores

    def find_top_items(
        self, queries: Tensor, count: int, excluded: sparse.csr_array | None = None
    ) -> tuple[Array, Array]:
        """Return each query's `count` best items, best first, and their scores."""
        shape = len(queries), min(count, len(self.vectors))
        items = np.zeros(shape, int)
        scores = np.zeros(shape, np.float32)
        for block, block_scores in self._iterate_scores(queries, excluded):
            best = block_scores.topk(shape[1])
            items[block] = best.indices.cpu().numpy()
            scores[block] = best.values.cpu().numpy()
        return items, scores

    def rank_targets(
        self, queries: Tensor, targets: sparse.csr_array, excluded: sparse.csr_array | None = None
    ) -> Array:
        """Return the rank from 1 of each entry of `targets`, a matrix of queries × items.

        Ties share their middle rank.
        """
        ranks = [np.zeros(0)]
        for block, scores in self._iterate_scores(queries, excluded):
            rows = copy_to_device(get_row_indices(targets[block]), scores.device)
            columns = copy_to_device(targets[block].indices.astype(int), scores.device)
            for row, column in zip(
                rows.split(len(scores)), columns.split(len(scores)), strict=True
            ):
                differences = scores.index_select(0, row).sub_(scores[row, column, None])
                signs = differences.nan_to_num_(0).sign_()  # −inf ties with −inf.
                # Each higher score adds 1, each tie ½ and each lower one 0.
                ranks.append((signs.sum(1).cpu().numpy() + len(self.vectors) + 1) / 2)
        return np.concatenate(ranks)

    def _iterate_scores(
        self, queries: Tensor, excluded: sparse.csr_array | None
    ) -> Iterator[tuple[slice, Tensor]]:
        cell_count = GPU_BLOCK_CELLS if queries.is_cuda else BLOCK_CELLS
        for block in iterate_blocks(len(queries), len(self.vectors), cell_count):
            block_excluded = None if excluded is None else excluded[block]
            yield block, self.compute_scores(queries[block], block_excluded)


def select_top_columns(scores: Array, count: int) -> tuple[Array, Array]:
    """Return the `count` best columns of each row of `scores`, best first, and their scores."""
    best = torch.from_numpy(scores).topk(min(count, scores.shape[1]))
    return best.indices.numpy(), best.values.numpy()


def build_ranking_frame(
    key_names: tuple[str, str], query_keys: Array, result_keys: Array, scores: Array
) -> pd.DataFrame:
    """Return rows of the two keys, `rank` and `score`. A score of −inf marks no result."""
    rows, ranks = np.nonzero(scores > -np.inf)
    columns = (
        query_keys[rows],
        result_keys[rows, ranks],
        ranks + 1,
        scores[rows, ranks].astype(float),
    )
    return pd.DataFrame(dict(zip((*key_names, "rank", "score"), columns, strict=True)))


def equalize_norms(vectors: Array, max_norm: float) -> Array:
    """Append a coordinate that makes every norm 1, so that cosine with [q, 0] ranks as q·v does.

    `max_norm` is the largest norm at training time, so a later node changes no other node's vector.
    """
    squares = np.square(vectors, dtype=np.float64).sum(1, keepdims=True)
    bounds = np.maximum(squares, max_norm**2)
    return (np.hstack([vectors, np.sqrt(bounds - squares)]) / np.sqrt(bounds)).astype(np.float32)
