"""Build and transform sparse matrices."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from learners.arrays import Array, flatten_lists
from learners.key_index import KeyIndex


def index_distinct_keys(lists: Iterable[Sequence[Any]]) -> KeyIndex:
    """Return an index of the keys that occur in a column of lists, in sorted order."""
    return KeyIndex(sorted(set(flatten_lists(lists, object)[1])))


def build_incidence_matrix(
    lists: Collection[Sequence[Any]],
    index: KeyIndex,
    values: Iterable[Sequence[float]] | None = None,
    *,
    as_text: bool = False,
) -> sparse.csr_array:
    """Return lists × keys of 1, or of `values`. Unknown keys are dropped, and repeats count once.

    With `as_text`, the lists hold keys as they were read from a file.
    """
    rows, keys = flatten_lists(([] if cell is None else cell for cell in lists), object)
    columns = index.get_text_indices(keys) if as_text else index.get_indices(keys)
    data = np.ones(len(rows)) if values is None else flatten_lists(values, float)[1]
    kept = np.flatnonzero(columns >= 0)
    kept = kept[np.unique(rows[kept] * len(index) + columns[kept], return_index=True)[1]]
    cells = (rows[kept].astype(np.int32), columns[kept].astype(np.int32))
    return sparse.csr_array((data[kept], cells), (len(lists), len(index)), dtype=np.float32)


def count_pairs(rows: Array, columns: Array, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a matrix of how often each pair of a row and a column occurs."""
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape)


def replace_values(matrix: sparse.csr_array, values: Array) -> sparse.csr_array:
    """Return a matrix that shares the indices of `matrix`, and stores `values`."""
    return sparse.csr_array(
        (values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape
    )


def get_row_indices(matrix: sparse.csr_array) -> Array:
    """Return the row of each stored value."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def select_entries(matrix: sparse.csr_array, mask: Array) -> sparse.csr_array:
    """Return a copy of `matrix` with only the stored values where `mask` is true."""
    selected = replace_values(matrix, matrix.data * mask).copy()
    selected.eliminate_zeros()
    return selected
