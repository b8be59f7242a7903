"""The default's two heads: the next category, and the categories of the long run."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from learners.arrays import Array
from learners.nn.ragged import Segments, SparseBatch, gather_rows, pack_segments
from learners.structrl.data import SECONDS_PER_DAY, SECONDS_PER_HOUR, Moments, VisitLog
from learners.structrl.history_features import (
    AFTER_SAME,
    AT_HOUR,
    RECENT,
    UNTIMED_FEATURE_COUNT,
    compute_history_features,
)
from learners.structrl.network import CountingHead, VisitedCells

FEATURE_COUNT = UNTIMED_FEATURE_COUNT + 10
ENSEMBLE_SIZE = 3
"""The profile has few cases to learn from, so several heads are averaged."""
CLOCK_FEATURE_COUNT = 9
HARMONICS = np.arange(1, 4)


class MomentBatch(NamedTuple):
    visited: VisitedCells
    features: Tensor
    """For each visited cell; 0 for padding."""
    last_categories: Tensor
    history_features: Tensor
    time_features: Tensor


class MomentTensors(NamedTuple):
    """The heads' inputs at some moments. Each has a range of `categories` and `features`."""

    starts: Tensor
    lengths: Tensor
    categories: Tensor
    features: Tensor
    last_categories: Tensor
    """The index of the unknown category where there is no earlier check-in."""
    history_features: Tensor
    """The last check-in's clock, then the history's length and duration."""
    time_features: Tensor
    """Of the time that is asked about; 0 where none is given."""

    @classmethod
    def from_moments(cls, visits: VisitLog, moments: Moments) -> "MomentTensors":
        last = visits.get_last_checkins(moments)
        first = visits.get_last_checkins(
            replace(moments, end=np.minimum(moments.begin + 1, moments.end))
        )
        has_history = moments.end > moments.begin
        sizes = np.log1p([moments.get_lengths(), (last.time - first.time) / SECONDS_PER_DAY]).T / 3
        history_features = np.column_stack(
            [_encode_clock(last.local_time) * has_history[:, None], sizes]
        )
        log_gaps = np.log(0.05 + (moments.time - last.time) * has_history / SECONDS_PER_HOUR)
        gap_bands = np.exp(-np.square(log_gaps[:, None] - np.arange(-3, 6)))
        time_features = np.column_stack(
            [_encode_clock(moments.local_time), gap_bands, ~np.isnan(log_gaps)]
        )
        lengths, categories, features = compute_history_features(visits, moments)
        # One more cell keeps the start of an empty last range a valid index.
        arrays = (
            lengths.cumsum() - lengths,
            lengths,
            np.pad(categories, (0, 1)),
            np.pad(features, ((0, 1), (0, 0))),
            last.category,
            history_features.astype(np.float32),
            np.nan_to_num(time_features).astype(np.float32),
        )
        return cls._make(map(torch.from_numpy, arrays))

    def collate_batch(self, rows: Tensor, capacity: int | None = None) -> MomentBatch:
        cells = pack_segments(gather_rows(self.lengths, rows), capacity)
        indices = cells.get_indices(gather_rows(self.starts, rows))
        features = gather_rows(self.features, indices)
        return MomentBatch(
            VisitedCells(cells, gather_rows(self.categories, indices)),
            features.mul_(cells.mask[:, None]),
            gather_rows(self.last_categories, rows),
            gather_rows(self.history_features, rows),
            gather_rows(self.time_features, rows),
        )


class Heads(nn.Module):
    def __init__(self, categories: int, dimension: int) -> None:
        super().__init__()
        self.size = size = categories + 1
        self.next = CountingHead(
            2 * size + 2 * CLOCK_FEATURE_COUNT + 12, 2 * FEATURE_COUNT, size, dropout=0.4
        )
        self.profiles = nn.ModuleList(
            CountingHead(size + dimension + 2, 2 * UNTIMED_FEATURE_COUNT, size, dropout=0.5)
            for _ in range(ENSEMBLE_SIZE)
        )
        self.lifts = nn.Parameter(torch.tensor([0.5, 0.5]))
        self.breadth = nn.Linear(3, 1)

    def compute_next_logits(self, batch: MomentBatch, has_time: Tensor) -> Tensor:
        """Return rows × categories. `has_time` says for which rows the time may be used."""
        cells = batch.visited.cells
        untimed, timed = batch.features.tensor_split([UNTIMED_FEATURE_COUNT], dim=1)
        features = torch.cat([untimed, timed * gather_rows(has_time, cells.rows)[:, None]], dim=1)
        features = _append_shares(features, cells)
        categories = torch.arange(self.size, device=features.device)
        context = [
            self._compute_recent_mix(batch),
            (batch.last_categories[:, None] == categories).float(),
            batch.history_features,
            batch.time_features * has_time[:, None],
        ]
        # The head starts from a mix of the user's own tables, and learns what that leaves out.
        shares = features[:, FEATURE_COUNT:]
        counted = shares[:, RECENT] + shares[:, AFTER_SAME] + shares[:, AT_HOUR]
        prior = SparseBatch(*batch.visited, (100 * counted).log1p()).to_dense(self.size)
        return self.next(torch.cat(context, dim=1), batch.visited, features, prior)

    def compute_profile_logits(self, batch: MomentBatch, z: Tensor, lifts: Tensor) -> Tensor:
        """Return members × rows × categories."""
        mix = self._compute_recent_mix(batch)
        context = torch.cat([mix, z / 10, batch.history_features[:, CLOCK_FEATURE_COUNT:]], dim=1)
        features = _append_shares(batch.features[:, :UNTIMED_FEATURE_COUNT], batch.visited.cells)
        breadth = torch.column_stack([context[:, -2:], (mix > 0).sum(1).log1p()]) - 2
        prior = (lifts * self.lifts).sum(2) + self.breadth(breadth)
        return torch.stack(
            [head(context, batch.visited, features, prior) for head in self.profiles]
        )

    def _compute_recent_mix(self, batch: MomentBatch) -> Tensor:
        recent = SparseBatch(*batch.visited, batch.features[:, RECENT])
        return nn.functional.normalize(recent.to_dense(self.size))


def _append_shares(features: Tensor, cells: Segments) -> Tensor:
    """Return each vote, and its share among the moment's categories."""
    votes = torch.expm1(2 * features)
    totals = cells.sum_cells(votes) + 2
    return torch.cat([features, 2 * votes / gather_rows(totals, cells.rows)], dim=1)


def _encode_clock(local: Array) -> Array:
    """Return sinusoids of the time of day and of the week, and whether it is the weekend."""
    day, week = (2 * np.pi * local / period for period in (SECONDS_PER_DAY, 7 * SECONDS_PER_DAY))
    angles = np.column_stack([np.outer(day, HARMONICS), week])
    return np.column_stack([np.sin(angles), np.cos(angles), (local // SECONDS_PER_DAY + 3) % 7 > 4])
