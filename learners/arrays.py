"""Array types and index arithmetic. Importing this does not import torch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Array = NDArray[Any]
Tables = Mapping[str, pd.DataFrame]
State = dict[str, Array]
"""All that a fitted model has learned: numeric arrays, and object arrays of keys or words."""

BLOCK_CELLS = 2**23


@dataclass(frozen=True)
class ColumnSet:
    """A base for dataclasses whose fields are arrays of one length, which are indexed together."""

    def __len__(self) -> int:
        return len(self._list_columns()[0])

    def __getitem__(self, rows: slice | Array) -> Self:
        return type(self)(*(column[rows] for column in self._list_columns()))

    @classmethod
    def concatenate_rows(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(p._list_columns() for p in parts), strict=True)))

    def _list_columns(self) -> list[Array]:
        return [getattr(self, field.name) for field in fields(self)]


def to_object_array(values: Iterable[Any]) -> Array:
    """Return `values` as Python objects, so that text stays text and integers stay integers."""
    return np.array(list(values), dtype=object)


def flatten_lists(lists: Iterable[Sequence[Any]], dtype: Any) -> tuple[Array, Array]:
    """Return the row index and the value of every entry in a column of lists."""
    if not (rows := list(lists)):
        return np.zeros(0, int), np.zeros(0, dtype)
    column = pa.array(rows)
    values = pc.list_flatten(column).to_numpy(zero_copy_only=False)
    return np.array(pc.list_parent_indices(column)), values.astype(dtype)


def concatenate_ranges(starts: Array, lengths: Array) -> Array:
    """Return the indices of each range [start, start + length), in order."""
    return np.arange(lengths.sum()) + np.repeat(starts - (lengths.cumsum() - lengths), lengths)


def iterate_blocks(row_count: int, width: int, max_cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Yield slices of the rows, each with at most `max_cells` cells of `width` columns."""
    size = max(1, max_cells // max(width, 1))
    return (slice(start, min(start + size, row_count)) for start in range(0, row_count, size))
