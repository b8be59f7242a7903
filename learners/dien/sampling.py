"""DIEN's training cases: the order of an epoch's batches, and each batch's negative samples."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from learners import devices, distributed
from learners.arrays import concatenate_ranges
from learners.dien.batches import Capacities, CaseTensors, DienBatch, LogTensors, count_new_events
from learners.dien.config import DienConfig
from learners.dien.data import Cases, InteractionLog
from learners.nn.ragged import gather_rows
from learners.nn.sampling import draw_fractions, draw_stratified_fractions, scale_to_indices
from learners.trainer import split_batches

SHARED_NEGATIVES = 1024
HOUR_DROPOUT = 0.2
"""The fraction of training cases without their hour, which a prediction need not be given."""
LENGTH_JITTER = 2.0
"""Runs are sorted by their length times a random factor from 1 to this."""
MIN_CAPACITY = 8192
"""Below this many cells, a smaller CUDA graph is no faster."""


class TrainingBatch(NamedTuple):
    batch: DienBatch
    """Its `extra_items` are the auxiliary loss's negatives, then an item for each basket row."""
    labels: Tensor
    weights: Tensor
    negative_log_counts: Tensor
    basket_rows: Tensor
    """Cases whose item may have been taken together with another."""


class CaseDataset(NamedTuple):
    """A case for each target event."""

    log: LogTensors
    cases: CaseTensors
    items: Tensor
    clicked: Tensor
    weights: Tensor
    basket_sizes: Tensor
    """A basket is the events of interest that one user has at one time."""
    negative_pool: Tensor
    has_impressions: bool
    has_baskets: bool
    auxiliary: str

    @classmethod
    def from_log(
        cls, log: InteractionLog, tensors: LogTensors, config: DienConfig
    ) -> "CaseDataset":
        targets = np.flatnonzero(log.is_target)
        basket_sizes = np.bincount(log.basket_starts, log.is_interest).astype(int)
        basket_sizes = basket_sizes[log.basket_starts[targets]]
        return cls(
            tensors,
            CaseTensors.from_cases(log.get_cases_before(targets), config.history),
            torch.from_numpy(log.events.item[targets]),
            torch.from_numpy(log.events.clicked[targets] != 0),
            torch.from_numpy(log.compute_recency_weights(config.half_life)[targets]),
            torch.from_numpy(basket_sizes),
            tensors.items.ids.nonzero()[:, 0],
            log.has_impressions,
            bool((basket_sizes > 1).any()),
            config.auxiliary,
        )

    def collate_batch(
        self, rows: Tensor, is_run_start: Tensor, capacities: Capacities
    ) -> TrainingBatch:
        pool = self.negative_pool
        cases = self.cases.take_rows(rows)
        has_hour = torch.rand(len(rows), device=rows.device) >= HOUR_DROPOUT
        cases = cases._replace(hours=cases.hours * has_hour)
        items = gather_rows(self.items, rows)
        clicked = gather_rows(self.clicked, rows)
        drawn = torch.randint(len(pool), rows.shape, device=rows.device)
        negatives = gather_rows(pool, (drawn + (gather_rows(pool, drawn) == items)) % len(pool))
        if self.has_impressions:
            candidates, labels = items[:, None], clicked[:, None]
        else:
            candidates = torch.stack([items, negatives], 1)
            labels = torch.stack([clicked, ~clicked], 1)
        basket_rows = basket_items = rows[:0]
        if self.auxiliary == "softmax":
            fractions = draw_stratified_fractions(min(len(pool), SHARED_NEGATIVES), rows.device)
            negatives = gather_rows(pool, scale_to_indices(fractions, len(pool)))
        if self.auxiliary == "softmax" and self.has_baskets:
            sizes = gather_rows(self.basket_sizes, rows)
            offsets = scale_to_indices(draw_fractions(len(rows), rows.device), sizes)
            basket_items = gather_rows(self.log.history_items, cases.ends + offsets)
            basket_rows = torch.arange(len(rows), device=rows.device)
            if capacities.run_cells is None:  # The other rows would have weight 0.
                basket_rows = basket_rows[clicked & (basket_items != items)]
                basket_items = basket_items[basket_rows]
        batch = self.log.collate_batch(
            cases,
            candidates,
            is_run_start=is_run_start,
            extra_items=torch.cat([negatives, basket_items]),
            capacities=capacities,
        )
        return TrainingBatch(
            batch,
            labels.float(),
            gather_rows(self.weights, rows),
            gather_rows(self.log.items.log_counts, negatives),
            basket_rows,
        )


class EpochPlanner:
    """Shuffles runs of one user's consecutive cases into batches of similar history lengths."""

    def __init__(
        self, cases: Cases, dataset: CaseDataset, max_length: int, batch_size: int
    ) -> None:
        """`dataset` holds `cases`, and is in host memory."""
        self._cases = dataset.cases
        self._max_length = max_length
        self._batch_count = max(1, len(cases) // batch_size)
        stretch = (cases.get_lengths() - 1).clip(0) // max_length
        is_first = (np.diff(cases.user, prepend=-1) != 0) | (np.diff(stretch, prepend=-1) != 0)
        is_first[::batch_size] = True  # However many cases share one time, a run fits in a batch.
        self._run_starts = np.flatnonzero(is_first)
        self._run_sizes = np.diff(self._run_starts, append=len(cases))
        longest = np.maximum.reduceat(cases.get_lengths(), self._run_starts)
        self._run_lengths = longest.clip(1, max_length)
        self._is_first = is_first
        self._title_bounds = np.sort(dataset.log.items.titles.lengths.numpy())[::-1].cumsum()

    def plan_epoch(
        self, rng: np.random.Generator, device: torch.device, data_device: torch.device
    ) -> Iterator[tuple[Tensor, Tensor, Capacities]]:
        """Return the arguments of `CaseDataset.collate_batch` for each step."""
        # A time step costs much the same for one active row as for fifty.
        jitter = rng.uniform(1, LENGTH_JITTER, len(self._run_starts))
        order = np.argsort(self._run_lengths * jitter)
        rows = split_batches(
            concatenate_ranges(self._run_starts[order], self._run_sizes[order]), self._batch_count
        )
        rows = distributed.select_rank_columns(rng.permutation(rows))
        is_run_start = self._is_first[rows]
        is_run_start[:, 0] = True
        capacities = [Capacities()] * len(rows)
        if devices.uses_fixed_shapes(device):
            capacities = self._compute_capacities(*map(torch.from_numpy, (rows, is_run_start)))
        tensors = [devices.copy_to_device(array, data_device) for array in (rows, is_run_start)]
        return zip(tensors[0], tensors[1], capacities, strict=True)

    def _compute_capacities(self, rows: Tensor, is_run_start: Tensor) -> list[Capacities]:
        """Round up to powers of two, so that an epoch needs few CUDA graphs."""
        batch_size = rows.shape[1]
        begins = gather_rows(self._cases.begins, rows)
        ends = gather_rows(self._cases.ends, rows)
        most_run_cells = int(count_new_events(begins, ends, is_run_start).sum(1).max())
        run_cells = _round_up_to_power_of_two(most_run_cells)
        # Each case adds two candidates and either a negative or a basket item.
        item_count = min(run_cells + 3 * batch_size + SHARED_NEGATIVES, len(self._title_bounds))
        title_words = max(int(self._title_bounds[item_count - 1]), 1)
        limit = batch_size * self._max_length
        return [
            Capacities(
                run_cells,
                min(_round_up_to_power_of_two(max(cell_count, MIN_CAPACITY)), limit),
                title_words,
            )
            for cell_count in (ends - begins).sum(1).tolist()
        ]


def _round_up_to_power_of_two(count: int) -> int:
    return 1 << max(count - 1, 0).bit_length()
