"""Run DIEN's network on many cases, in batches of similar history lengths."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from learners import devices
from learners.arrays import Array
from learners.dien.batches import CaseTensors, DienBatch, ItemTensors, LogTensors
from learners.dien.data import Cases
from learners.dien.explanations import find_most_attended
from learners.dien.network import DienNetwork
from learners.retrieval import VectorIndex

CPU_BATCH_CELLS = 60_000
GPU_BATCH_CELLS = 2_000_000
"""History steps × candidates in one batch: within a CPU's cache, or a few GB of GPU memory."""


@dataclass(frozen=True)
class CandidateScores:
    """Cases × candidates of logits, from the head and from the vectors alone."""

    head: Array
    vector: Array
    attended_events: Array
    """With a last axis of the most attended indices in the interest log, padded with −1."""
    attention: Array


@dataclass(frozen=True)
class CaseScorer:
    """Scores cases whose histories are in `log`."""

    network: DienNetwork
    log: LogTensors

    @torch.no_grad()
    def score_candidates(
        self, cases: Cases, candidates: Array, attended_count: int = 0
    ) -> CandidateScores:
        """Score cases × `candidates`, and find `attended_count` past events for each score."""
        shape = (*candidates.shape, attended_count)
        head, vector = np.zeros((2, *candidates.shape), np.float32)
        scores = CandidateScores(head, vector, np.full(shape, -1), np.zeros(shape, np.float32))
        begins = np.maximum(cases.begin, cases.end - self.network.config.history)
        for rows, batch in self._iterate_batches(cases, candidates):
            e = self.network.embed_items(batch.items)
            h, users = self.network.extract_interests(e, batch)
            logits, attention = self.network(e, h, users, batch)
            head[rows] = logits.cpu().numpy()
            vector[rows] = self.network.compute_vector_logits(e, users, batch).cpu().numpy()
            if attended_count:
                offsets, weights = find_most_attended(attention, batch.histories, attended_count)
                events = np.where(weights >= 0, begins[rows, None, None] + offsets, -1)
                scores.attended_events[rows, :, : weights.shape[2]] = events
                scores.attention[rows, :, : weights.shape[2]] = weights
        return scores

    @torch.no_grad()
    def compute_user_vectors(self, cases: Cases) -> Tensor:
        users = self.network.ids.new_zeros(len(cases), 2 * self.network.config.dimension)
        for rows, batch in self._iterate_batches(cases, np.zeros((len(cases), 1), int)):
            _, vectors = self.network.extract_interests(
                self.network.embed_items(batch.items), batch
            )
            users[devices.copy_to_device(rows, users.device)] = vectors
        return users

    def _iterate_batches(
        self, cases: Cases, candidates: Array
    ) -> Iterator[tuple[Array, DienBatch]]:
        """Yield the indices of some cases, and their batch."""
        device = self.network.ids.device
        max_length = self.network.config.history
        lengths = cases.get_lengths().clip(0, max_length)
        order = np.argsort(lengths, kind="stable")
        cell_count = GPU_BATCH_CELLS if device.type == "cuda" else CPU_BATCH_CELLS
        batch_indices = (lengths[order] + 4).cumsum() * candidates.shape[1] // cell_count
        boundaries = np.flatnonzero(np.diff(batch_indices)) + 1
        for rows in np.split(order, boundaries) if len(cases) else []:
            request = (
                CaseTensors.from_cases(cases[rows], max_length),
                torch.tensor(candidates[rows]),
            )
            batch = self.log.collate_batch(*devices.move_tensors(request, self.log.profiles.device))
            yield rows, devices.move_tensors(batch, device)


@torch.no_grad()
def compute_item_index(network: DienNetwork, items: ItemTensors) -> VectorIndex:
    """Return the vector and the popularity bias of each item, without the unknown one."""
    batch = items.collate_batch(torch.arange(len(items.ids), device=items.ids.device))
    e = network.embed_items(devices.move_tensors(batch, network.ids.device))
    return VectorIndex(e[:-1], network.compute_bias(items.log_counts.to(e.device))[:-1])


def measure_extent(network: DienNetwork, index: VectorIndex) -> Array:
    """Return the midpoint of the items' biases, and the largest norm of a vector with its bias."""
    midpoint = (index.bias.min() + index.bias.max()) / 2
    norms = torch.hypot(index.vectors.norm(dim=1), (index.bias - midpoint) / network.user_scale)
    return torch.stack([midpoint, norms.max()]).cpu().numpy().astype(float)
