"""Batches of rows of unequal length, built with tensor operations on any device.

Without a `capacity` a result has its exact size, which the host must read from the data. With one,
the result is padded to that size: its shape is fixed, and a CUDA graph can capture the operations.
Padding refers to existing, different rows. One shared row would serialize the atomic additions of
the backward pass.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from learners import devices
from learners.arrays import Array

PADDING_BAG_COUNT = 1024


class Segments(NamedTuple):
    """The cells of several rows, concatenated in row order and followed by padding."""

    starts: Tensor
    """The index of each row's first cell."""
    lengths: Tensor
    rows: Tensor
    """The row of each cell."""
    offsets: Tensor
    """The index of each cell within its row; 0 for padding."""
    mask: Tensor
    """False for padding."""

    def get_indices(self, first_indices: Tensor) -> Tensor:
        """Return each cell's index in an array where its row begins at `first_indices[row]`."""
        return gather_rows(first_indices, self.rows) + self.offsets

    def sum_cells(self, values: Tensor) -> Tensor:
        """Return the sum of `values` over each row's cells. Padding must have the value 0."""
        totals = values.new_zeros(len(self.lengths), *values.shape[1:])
        return totals.index_add_(0, self.rows, values)

    def compute_softmax(self, logits: Tensor) -> Tensor:
        """Return the softmax of each column of `logits` over each row's cells; 0 for padding."""
        logits = logits.masked_fill(~self.mask[:, None], -torch.inf)
        maxima = logits.new_full((len(self.lengths), logits.shape[1]), -1e30)
        maxima.scatter_reduce_(0, self.rows[:, None].expand_as(logits), logits.detach(), "amax")
        powers = (logits - gather_rows(maxima, self.rows)).exp()
        # The sum is at least 1, except for an empty row.
        return powers / gather_rows(self.sum_cells(powers).clamp(min=0.5), self.rows)


def pack_segments(lengths: Tensor, capacity: int | None = None) -> Segments:
    """Return the cells of one or more rows. There is always at least one cell, padding included."""
    ends = lengths.cumsum(0)
    cell_count = capacity or max(int(ends[-1]), 1)
    cells = torch.arange(cell_count, device=lengths.device)
    boundaries = ends.new_zeros(cell_count + 1).index_add_(0, ends, torch.ones_like(ends))
    rows = boundaries[:-1].cumsum(0)
    mask = rows < len(lengths)
    rows = torch.where(mask, rows, cells % len(lengths))
    starts = ends - lengths
    return Segments(starts, lengths, rows, (cells - gather_rows(starts, rows)) * mask, mask)


def compute_capacity(lengths: Array, row_count: int, device: torch.device) -> int | None:
    """Return the most cells that `row_count` distinct rows have, or None if shapes may vary."""
    if not devices.uses_fixed_shapes(device):
        return None
    return max(int(np.sort(lengths)[-row_count:].sum()), 1)


class UniqueIndices(NamedTuple):
    values: Tensor
    """Each distinct index once, in ascending order, followed by padding."""
    inverse: Tensor
    """For each input, its index in `values`."""
    mask: Tensor
    """False for padding."""


def find_unique_indices(indices: Tensor, table_size: int, fixed_shapes: bool) -> UniqueIndices:
    """Deduplicate a non-empty vector of indices below `table_size`."""
    if not fixed_shapes:
        values, inverse = indices.unique(return_inverse=True)
        return UniqueIndices(values, inverse, torch.ones_like(values, dtype=torch.bool))
    ascending, order = indices.int().sort()
    ranks = (ascending.diff(prepend=ascending[:1]) != 0).cumsum(0)
    slots = torch.arange(min(len(indices), table_size), device=indices.device)
    values = slots.scatter(0, ranks, ascending.long())
    return UniqueIndices(values, ranks.scatter(0, order, ranks), slots <= ranks[-1:])


class SparseBatch(NamedTuple):
    """Some rows of a sparse matrix. Padding has the value 0."""

    cells: Segments
    columns: Tensor
    values: Tensor

    def to_dense(self, column_count: int) -> Tensor:
        dense = self.values.new_zeros(len(self.cells.lengths) * column_count)
        indices = self.cells.rows * column_count + self.columns
        return dense.index_add_(0, indices, self.values).view(-1, column_count)

    def multiply_table(self, table: Tensor) -> Tensor:
        """Return the matrix product of these rows and the dense `table`."""
        offsets = self.cells.starts
        if devices.uses_fixed_shapes(table.device):
            # One CUDA thread sums a bag, so the padding is divided into many bags of its own.
            end = offsets[-1:] + self.cells.lengths[-1:]
            bags = torch.arange(PADDING_BAG_COUNT, device=table.device)
            offsets = torch.cat([offsets, end + (len(self.columns) - end) * bags // len(bags)])
        sums = functional.embedding_bag(
            self.columns, table, offsets, mode="sum", per_sample_weights=self.values
        )
        return sums[: len(self.cells.starts)]


class SparseRows(NamedTuple):
    """A CSR matrix as tensors. One more entry at the end keeps an empty last row's start valid."""

    starts: Tensor
    lengths: Tensor
    columns: Tensor
    values: Tensor

    @classmethod
    def from_csr(cls, matrix: sparse.csr_array) -> "SparseRows":
        return cls(
            torch.tensor(matrix.indptr[:-1], dtype=torch.long),
            torch.tensor(np.diff(matrix.indptr), dtype=torch.long),
            torch.from_numpy(np.pad(matrix.indices, (0, 1))),
            torch.from_numpy(np.pad(matrix.data, (0, 1))).float(),
        )

    def take_rows(
        self, rows: Tensor, capacity: int | None = None, row_mask: Tensor | None = None
    ) -> SparseBatch:
        """Return `rows`. A row is empty where `row_mask` is false."""
        lengths = gather_rows(self.lengths, rows)
        cells = pack_segments(lengths if row_mask is None else lengths * row_mask, capacity)
        entries = cells.get_indices(gather_rows(self.starts, rows))
        values = gather_rows(self.values, entries) * cells.mask
        return SparseBatch(cells, gather_rows(self.columns, entries).long(), values)


def load_sparse_batch(matrix: sparse.csr_array, device: torch.device) -> SparseBatch:
    """Return all of the one or more rows of `matrix` on `device`."""
    rows = devices.move_tensors(SparseRows.from_csr(matrix), device)
    return rows.take_rows(torch.arange(matrix.shape[0], device=device))


def gather_rows(table: Tensor, indices: Tensor) -> Tensor:
    """Return `table[indices]`. Unlike indexing, this sums its gradient in a fixed order on a CPU,
    and without sorting on a GPU."""
    return table.index_select(0, indices.flatten()).view(*indices.shape, *table.shape[1:])
