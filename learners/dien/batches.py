"""The event log as tensors, and batches in which overlapping histories share one extractor run."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from learners.dien.data import Cases, InteractionLog
from learners.dien.vocabulary import EncodedItems, Vocabulary
from learners.nn.ragged import (
    Segments,
    SparseBatch,
    SparseRows,
    find_unique_indices,
    gather_rows,
    pack_segments,
)

RECENCY_DECAY = 0.85
"""The weight of each event, against the next, in the shortcuts' mean of a history."""
MATCH_FEATURE_COUNT = 6
"""The features that compare a candidate with a history."""


class Capacities(NamedTuple):
    """The cells that a batch is padded to. None leaves the exact number."""

    run_cells: int | None = None
    history_cells: int | None = None
    title_words: int | None = None


class CaseTensors(NamedTuple):
    """`Cases` with each history cut to its latest events."""

    users: Tensor
    begins: Tensor
    ends: Tensor
    hours: Tensor
    """The hour plus 1, or 0 where it is unknown."""

    @classmethod
    def from_cases(cls, cases: Cases, max_length: int) -> "CaseTensors":
        begins = np.maximum(cases.begin, cases.end - max_length)
        return cls._make(map(torch.tensor, (cases.user, begins, cases.end, cases.hour + 1)))

    def take_rows(self, rows: Tensor) -> "CaseTensors":
        return CaseTensors(*(gather_rows(column, rows) for column in self))


class ItemBatch(NamedTuple):
    ids: Tensor
    categories: Tensor
    titles: SparseBatch


class DienBatch(NamedTuple):
    items: ItemBatch
    """Each item of the batch once. `events`, `candidates` and `extra_items` are indices into it."""
    runs: Segments
    """The extractor's sequences, with an item and an action for each cell."""
    events: Tensor
    actions: Tensor
    histories: Segments
    """A row for each case. Each cell has a cell of `runs` and a weight in the history's mean."""
    sources: Tensor
    recency: Tensor
    last_sources: Tensor
    """For each case, the cell of `runs` for its last event, if it has one."""
    candidates: Tensor
    matches: Tensor
    """Cases × candidates × MATCH_FEATURE_COUNT. The first is the log of the candidate's count."""
    profiles: Tensor
    hours: Tensor
    extra_items: Tensor


class ItemTensors(NamedTuple):
    """`EncodedItems` as tensors."""

    ids: Tensor
    categories: Tensor
    log_counts: Tensor
    titles: SparseRows

    @classmethod
    def from_encoded(cls, items: EncodedItems) -> "ItemTensors":
        return cls(
            torch.from_numpy(items.ids),
            torch.from_numpy(items.categories),
            torch.from_numpy(np.log1p(items.counts, dtype=np.float32)),
            SparseRows.from_csr(items.titles),
        )

    def collate_batch(
        self, items: Tensor, capacity: int | None = None, mask: Tensor | None = None
    ) -> ItemBatch:
        return ItemBatch(
            gather_rows(self.ids, items),
            gather_rows(self.categories, items),
            self.titles.take_rows(items, capacity, mask),
        )


class LogTensors(NamedTuple):
    """The events of interest and the users' profiles, in a vocabulary's indices."""

    history_items: Tensor
    history_actions: Tensor
    profiles: Tensor
    items: ItemTensors

    @classmethod
    def from_log(
        cls, log: InteractionLog, vocabulary: Vocabulary, items: ItemTensors
    ) -> "LogTensors":
        return cls(
            # One more event keeps the start of an empty last history a valid index.
            torch.from_numpy(np.append(log.interest_log.events.item, 0)),
            torch.from_numpy(np.append(vocabulary.encode_actions(log), 0)),
            torch.from_numpy(vocabulary.encode_profiles(log)),
            items,
        )

    def collate_batch(
        self,
        cases: CaseTensors,
        candidates: Tensor,
        *,
        is_run_start: Tensor | None = None,
        extra_items: Tensor | None = None,
        capacities: Capacities = Capacities(),  # noqa: B008
    ) -> DienBatch:
        """Return the batch that scores `candidates`, which is cases × items with −1 for unknown.

        A run is one user's consecutive cases in order of time. By default each case is a run.
        """
        lengths = cases.ends - cases.begins
        if is_run_start is None:
            is_run_start = torch.ones_like(lengths, dtype=torch.bool)
        new_event_counts = count_new_events(cases.begins, cases.ends, is_run_start)
        run_indices = is_run_start.cumsum(0) - 1
        run_lengths = torch.zeros_like(lengths).index_add_(0, run_indices, new_event_counts)
        run_begins = torch.zeros_like(lengths).index_add_(
            0, run_indices, cases.begins * is_run_start
        )
        runs = pack_segments(run_lengths, capacities.run_cells)
        run_events = runs.get_indices(run_begins)

        histories = pack_segments(lengths, capacities.history_cells)
        last_sources = (new_event_counts.cumsum(0) - 1).clamp(min=0)
        ages = (gather_rows(lengths, histories.rows) - 1 - histories.offsets).clamp(min=0)
        sources = gather_rows(last_sources, histories.rows) - ages
        recency = RECENCY_DECAY**ages * histories.mask
        recency_totals = histories.sum_cells(recency).clamp(min=1)

        candidates = candidates % len(self.items.ids)
        event_items = gather_rows(self.history_items, run_events)
        parts = [event_items, candidates.flatten()]
        parts.append(event_items[:0] if extra_items is None else extra_items)
        items = find_unique_indices(
            torch.cat(parts), len(self.items.ids), capacities.run_cells is not None
        )
        events, candidate_indices, extra = items.inverse.split([len(part) for part in parts])
        return DienBatch(
            self.items.collate_batch(items.values, capacities.title_words, items.mask),
            runs,
            events,
            gather_rows(self.history_actions, run_events),
            histories,
            sources,
            recency / gather_rows(recency_totals, histories.rows),
            last_sources,
            candidate_indices.view_as(candidates),
            self._match_candidates(
                histories, gather_rows(event_items, sources), recency, candidates
            ),
            gather_rows(self.profiles, cases.users % len(self.profiles)),
            cases.hours,
            extra,
        )

    def _match_candidates(
        self, histories: Segments, history_items: Tensor, recency: Tensor, candidates: Tensor
    ) -> Tensor:
        """Return how often and how recently each candidate and its category are in the history."""
        categories = gather_rows(self.items.categories, history_items)
        # The unknown category, 0, matches nothing.
        keys = torch.stack([history_items, categories.masked_fill(categories == 0, -1)], 1)
        candidate_keys = torch.stack(
            [candidates, gather_rows(self.items.categories, candidates)], 1
        )
        is_same = gather_rows(candidate_keys, histories.rows) == keys[:, :, None]
        weights = torch.stack([histories.mask.float(), recency], 1)
        sums = histories.sum_cells((weights[:, :, None] * is_same.flatten(1)[:, None]).flatten(1))
        lengths = histories.lengths[:, None, None].expand(-1, 1, candidates.shape[1])
        counts = torch.cat([lengths.float(), sums.unflatten(1, (4, -1))], 1).log1p()
        return torch.cat([gather_rows(self.items.log_counts, candidates)[:, None], counts], 1).mT


def count_new_events(begins: Tensor, ends: Tensor, is_run_start: Tensor) -> Tensor:
    """Return the events that each case, along the last axis, adds to its run."""
    return ends - torch.where(is_run_start, begins, ends.roll(1, -1))
