"""Padded and exact ragged batches, and the search on them, against NumPy and SciPy."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from learners import devices, retrieval
from learners.nn.ragged import SparseRows, compute_capacity, find_unique_indices, pack_segments
from learners.nn.sampling import draw_stratified_fractions, scale_to_indices
from learners.trainer import split_batches

CPU = torch.device("cpu")
SEEDS = st.integers(0, 10**6)


@given(SEEDS, st.booleans())
def test_sparse_rows_equal_those_of_scipy(seed, is_padded):
    rng = np.random.default_rng(seed)
    matrix = sparse.random_array((7, 5), density=rng.random() ** 2, format="csr", rng=rng)
    rows = rng.permutation(7)[:4]
    table = torch.rand(5, 3)
    expected = torch.tensor(matrix[rows].toarray()).float()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "uses_fixed_shapes", lambda device: is_padded)
        capacity = compute_capacity(np.diff(matrix.indptr), len(rows), CPU)
        batch = SparseRows.from_csr(matrix).take_rows(torch.tensor(rows), capacity)
        torch.testing.assert_close(batch.multiply_table(table), expected @ table)
    torch.testing.assert_close(batch.to_dense(5), expected)
    assert len(batch.values) == (capacity or max(matrix[rows].nnz, 1))


@given(st.lists(st.integers(0, 4), min_size=1, max_size=6), st.integers(1, 5))
def test_softmax_is_over_each_row_and_ignores_padding(lengths, padding):
    cells = pack_segments(torch.tensor(lengths), sum(lengths) + padding)
    logits = torch.linspace(-200, 300, 2 * len(cells.rows)).view(-1, 2).sin() * 100
    rows = logits[: sum(lengths)].split(lengths)
    expected = torch.cat([*(row.softmax(0) for row in rows), torch.zeros(padding, 2)])
    torch.testing.assert_close(cells.compute_softmax(logits), expected)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=30))
def test_padded_unique_indices_equal_exact_ones(indices):
    unique = find_unique_indices(torch.tensor(indices), 10, fixed_shapes=True)
    assert len(unique.values) == min(len(indices), 10) and unique.values.max() < 10
    assert unique.values[unique.mask].tolist() == sorted(set(indices))
    assert unique.values[unique.inverse].tolist() == indices


@given(st.integers(1, 200), st.integers(1, 200))
def test_batches_have_one_size_and_cover_every_index(index_count, batch_count):
    batches = split_batches(np.arange(index_count), min(batch_count, index_count))
    assert set(batches.ravel()) == set(range(index_count))
    assert batches.size < index_count + len(batches)


@given(st.integers(1, 500))
def test_stratified_draws_select_each_member_of_a_population_once(size):
    indices = scale_to_indices(draw_stratified_fractions(size, CPU), size)
    assert indices.tolist() == list(range(size))


@given(SEEDS)
def test_vector_index_ranks_as_scipy_does(seed):
    rng = np.random.default_rng(seed)
    queries, vectors = (rng.integers(3, size=(count, 2)).astype("f") for count in (5, 8))
    bias = rng.choice([0, 1, -np.inf], 8).astype("f")
    targets, excluded = (sparse.csr_array(rng.random((5, 8)) < 0.3) for _ in range(2))
    scores = np.where(excluded.toarray(), -np.inf, queries @ vectors.T + bias)
    index = retrieval.VectorIndex(torch.tensor(vectors), torch.tensor(bias))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(retrieval, "BLOCK_CELLS", 16)
        ranks = index.rank_targets(torch.tensor(queries), targets, excluded)
        items, top_scores = index.find_top_items(torch.tensor(queries), 3, excluded)
    assert ranks.tolist() == stats.rankdata(-scores, axis=1)[targets.nonzero()].tolist()
    assert (top_scores == -np.sort(-scores)[:, :3]).all()
    assert (np.take_along_axis(scores, items, 1) == top_scores).all()
