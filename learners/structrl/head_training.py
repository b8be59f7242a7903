"""Fit the heads that rank categories, once users have their vectors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch import Tensor, nn
from torch.nn import functional

from learners.arrays import Array
from learners.checkpoint import Checkpoint
from learners.devices import copy_to_device, store_dataset
from learners.events import Histories
from learners.nn.optimizers import step_optimizers
from learners.nn.ragged import SparseRows, compute_capacity, gather_rows
from learners.structrl.config import StructrlConfig
from learners.structrl.data import Moments, VisitLog
from learners.structrl.heads import Heads, MomentBatch, MomentTensors
from learners.structrl.neighbours import Neighbours
from learners.structrl.network import CountingHead
from learners.structrl.user_encoder import UserEncoder
from learners.trainer import Trainer, split_batches

MAX_NEXT_CASES = 200_000
MAX_PROFILE_CASES = 40_000
CUTOFF_FRACTIONS = np.linspace(0.3, 0.8, 11)
"""How far into a user's check-ins the profile head is asked about the next quarter as many."""
ACTIVITY_BATCH_SIZE = 64


class HeadBatch(NamedTuple):
    steps: MomentBatch
    next_categories: Tensor
    cutoffs: MomentBatch
    z: Tensor
    lifts: Tensor
    later_categories: Tensor


class HeadDataset(NamedTuple):
    """Moments with their next category, and cutoffs with the categories visited after them."""

    steps: MomentTensors
    next_categories: Tensor
    cutoffs: MomentTensors
    z: Tensor
    lifts: Tensor
    later_categories: Tensor
    """Cutoffs × categories, of booleans."""

    @classmethod
    def from_visits(
        cls,
        visits: VisitLog,
        encoder: UserEncoder,
        neighbours: Neighbours,
        rng: np.random.Generator,
    ) -> "HeadDataset":
        checkins = np.sort(rng.permutation(len(visits.events))[:MAX_NEXT_CASES])
        users = visits.list_active_users()
        chosen = rng.permutation(len(users) * len(CUTOFF_FRACTIONS))[:MAX_PROFILE_CASES]
        users = users[chosen // len(CUTOFF_FRACTIONS)]
        fractions = CUTOFF_FRACTIONS[chosen % len(CUTOFF_FRACTIONS)]
        cutoffs = visits.get_moments_after(users, fractions)
        ends = np.maximum(visits.get_moments_after(users, fractions * 1.25).end, cutoffs.end + 1)
        return cls(
            MomentTensors.from_moments(visits, visits.get_moments_before(checkins)),
            torch.from_numpy(visits.events.category[checkins]),
            MomentTensors.from_moments(visits, cutoffs),
            torch.from_numpy(encoder.encode_moments(visits, cutoffs)),
            torch.from_numpy(neighbours.compute_lifts(visits, cutoffs)),
            torch.from_numpy((visits.count_categories(Histories(cutoffs.end, ends)) > 0).toarray()),
        )

    def collate_batch(
        self, steps: Tensor, cutoffs: Tensor, step_capacity: int | None, cutoff_capacity: int | None
    ) -> HeadBatch:
        return HeadBatch(
            self.steps.collate_batch(steps, step_capacity),
            gather_rows(self.next_categories, steps),
            self.cutoffs.collate_batch(cutoffs, cutoff_capacity),
            gather_rows(self.z, cutoffs),
            gather_rows(self.lifts, cutoffs),
            gather_rows(self.later_categories, cutoffs).float(),
        )


def fit_heads(
    heads: Heads,
    dataset: HeadDataset,
    config: StructrlConfig,
    rng: np.random.Generator,
    checkpoint: Checkpoint,
) -> Iterator[float]:
    """Train both heads, and yield each epoch's loss."""
    device = heads.lifts.device
    case_counts = len(dataset.next_categories), len(dataset.z)
    base_rates = (dataset.later_categories.sum(0) + 0.5) / (case_counts[1] + 1)
    for module in heads.modules():
        if isinstance(module, CountingHead):
            module.everyone.bias.data.copy_(base_rates.logit())
    batch_count = min(*case_counts, max(40, case_counts[0] // 512))
    capacities = [
        compute_capacity(moments.lengths.numpy(), -(-len(moments.lengths) // batch_count), device)
        for moments in (dataset.steps, dataset.cutoffs)
    ]
    dataset, data_device = store_dataset(dataset, device)
    optimizer = torch.optim.AdamW(
        heads.parameters(), config.learning_rate, weight_decay=0.1, fused=True
    )
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.7)
    trainer = Trainer(
        heads,
        [optimizer],
        dataset.collate_batch,
        lambda batch: step_optimizers(_compute_loss(heads, batch), optimizer),
        data_device,
    )
    for _ in checkpoint.iterate_epochs("training", config.epochs, heads, optimizer, schedule, rng):
        heads.train()
        steps, cutoffs = (
            copy_to_device(split_batches(rng.permutation(count), batch_count), data_device)
            for count in case_counts
        )
        loss = trainer.run_epoch((*rows, *capacities) for rows in zip(steps, cutoffs, strict=True))
        schedule.step()
        heads.eval()
        yield float(loss)


def _compute_loss(heads: Heads, batch: HeadBatch) -> Tensor:
    """Half the next-step cases are given their time, a different half each epoch."""
    has_time = torch.rand(len(batch.next_categories), device=batch.z.device) < 0.5
    next_loss = functional.cross_entropy(
        heads.compute_next_logits(batch.steps, has_time), batch.next_categories
    )
    logits = heads.compute_profile_logits(batch.cutoffs, batch.z, batch.lifts)
    targets = batch.later_categories.expand_as(logits)
    return (
        next_loss + functional.binary_cross_entropy_with_logits(logits, targets) * heads.size / 10
    )


def fit_activity_head(
    head: nn.Module,
    z: Array,
    visits: VisitLog,
    moments: Moments,
    epochs: int,
    rng: np.random.Generator,
    checkpoint: Checkpoint | None = None,
) -> Iterator[float]:
    """Train `head` to give each user's distribution over categories from their vector."""
    device = next(head.parameters()).device
    shares = normalize(visits.count_categories(moments), "l1")
    capacity = compute_capacity(np.diff(shares.indptr), ACTIVITY_BATCH_SIZE, device)
    (vectors, targets), data_device = store_dataset(
        (torch.from_numpy(z), SparseRows.from_csr(shares)), device
    )
    optimizer = torch.optim.Adam(head.parameters(), 0.005, fused=True)

    def collate_batch(users: Tensor) -> tuple[Tensor, Tensor]:
        batch_targets = targets.take_rows(users, capacity).to_dense(shares.shape[1])
        return gather_rows(vectors, users), batch_targets

    def run_step(batch: tuple[Tensor, Tensor]) -> Tensor:
        return step_optimizers(functional.cross_entropy(head(batch[0]), batch[1]), optimizer)

    trainer = Trainer(head, [optimizer], collate_batch, run_step, data_device)
    for _ in (checkpoint or Checkpoint()).iterate_epochs("training", epochs, head, optimizer, rng):
        users = rng.permutation(len(z))[:MAX_PROFILE_CASES]
        batches = split_batches(users, -(-len(users) // ACTIVITY_BATCH_SIZE))
        yield float(trainer.run_epoch(zip(copy_to_device(batches, data_device))))
