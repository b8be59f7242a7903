"""Learn users' vectors from their transition graphs: reconstruct, and keep the substructures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from torch import Tensor, nn
from torch.nn import functional

from learners.arrays import Array, iterate_blocks
from learners.checkpoint import Checkpoint
from learners.devices import copy_to_device, store_dataset
from learners.interfaces import Epoch
from learners.matrices import get_row_indices
from learners.nn.optimizers import step_optimizers
from learners.nn.ragged import SparseBatch, SparseRows, compute_capacity, gather_rows
from learners.retrieval import select_top_columns
from learners.structrl.config import StructrlConfig
from learners.structrl.data import Moments, VisitLog
from learners.structrl.network import SUBGRAPH_SIZE, Autoencoder, Detector, create_discriminator
from learners.structrl.substructures import find_substructures
from learners.trainer import Trainer, split_batches

MAX_CELLS = 12_000
"""The autoencoder reads only this many of the most frequent transitions."""
BATCH_SIZE = 128
ADVERSARIAL_BATCH_SIZE = 16
USERS_PER_EPOCH = 5000
DETECTOR_USERS = 2000
DETECTOR_STEPS = 200

type Subgraphs = tuple[Tensor, ...]
"""The two results of `UserEncoder._build_subgraphs`, or nothing without an adversary."""


@dataclass
class UserEncoder:
    cells: Array
    autoencoder: Autoencoder
    detector_accuracy: Array
    """On the edges of held-out users: the detector's, and that of copying its input."""

    @classmethod
    def from_visits(
        cls, visits: VisitLog, config: StructrlConfig, device: torch.device
    ) -> "UserEncoder":
        moves = visits.count_transitions(visits.get_moments_after(visits.list_active_users()))
        filled, users = np.unique(moves.indices, return_counts=True)
        cells = np.sort(filled[np.argsort(-users, kind="stable")[:MAX_CELLS]])
        encoder = cls(
            cells, Autoencoder(len(cells), config.dimension).to(device), np.full(2, np.nan)
        )
        encoder.autoencoder.mean.copy_(torch.from_numpy(encoder._scale_transitions(moves).mean(0)))
        return encoder

    def fit_epochs(
        self,
        visits: VisitLog,
        config: StructrlConfig,
        rng: np.random.Generator,
        checkpoint: Checkpoint,
    ) -> Iterator[Epoch]:
        device = self.autoencoder.mean.device
        moments = visits.get_moments_after(visits.list_active_users())
        detector = Detector().to(device)
        critic = create_discriminator().to(device)
        if config.adversary:
            yield Epoch(self._fit_detector(detector, visits, moments, config, rng), "detector")
        generator_optimizer = torch.optim.Adam(self.autoencoder.parameters(), 0.004, fused=True)
        critic_optimizer = torch.optim.Adam(critic.parameters(), 0.0005, fused=True)
        user_count = min(len(moments), USERS_PER_EPOCH)
        batch_count = -(-user_count // BATCH_SIZE)
        graphs = SparseRows.from_csr(self._scale_transitions(visits.count_transitions(moments)))
        capacity = compute_capacity(graphs.lengths.numpy(), -(-user_count // batch_count), device)
        graphs, data_device = store_dataset(graphs, device)

        def collate_batch(users: Tensor, *subgraphs: Tensor) -> tuple[SparseBatch, Subgraphs]:
            return graphs.take_rows(users, capacity), subgraphs

        def run_step(batch: tuple[SparseBatch, Subgraphs]) -> Tensor:
            x = batch[0].to_dense(len(self.cells))
            reconstruction = self.autoencoder(x)
            loss = error = (reconstruction - x).square().sum(1).mean() / 2
            if config.adversary:
                moves, cells = batch[1]
                padded = functional.pad(reconstruction[: len(cells)], (0, 1))
                generated = detector(padded.gather(1, cells.flatten(1)).view_as(moves)).sigmoid()
                real_loss = functional.softplus(-critic(find_substructures(moves, config)))
                generated_loss = functional.softplus(critic(generated.detach()))
                step_optimizers((real_loss + generated_loss).mean(), critic_optimizer)
                loss = error + config.adversary * functional.softplus(-critic(generated)).mean()
            step_optimizers(loss, generator_optimizer)
            return error.detach()

        network = nn.ModuleList([self.autoencoder, critic])
        optimizers = generator_optimizer, critic_optimizer
        trainer = Trainer(network, optimizers, collate_batch, run_step, data_device)
        stateful = network, *optimizers, rng
        for _ in checkpoint.iterate_epochs("autoencoder", config.autoencoder_epochs, *stateful):
            batches = split_batches(rng.permutation(len(moments))[:user_count], batch_count)
            arrays = [batches]
            if config.adversary:
                users = batches[:, :ADVERSARIAL_BATCH_SIZE]
                subgraphs = self._build_subgraphs(visits, moments[users.ravel()])
                arrays += [
                    array.reshape(*users.shape, SUBGRAPH_SIZE, SUBGRAPH_SIZE) for array in subgraphs
                ]
            requests = zip(*(copy_to_device(array, data_device) for array in arrays), strict=True)
            yield Epoch(float(trainer.run_epoch(requests)), "autoencoder")

    @torch.no_grad()
    def encode_moments(self, visits: VisitLog, moments: Moments) -> Array:
        """Return z from the transitions before each moment."""
        parts = [
            self.autoencoder.encode_graphs(
                self._copy_array(
                    self._scale_transitions(visits.count_transitions(moments[block])).toarray()
                )
            ).cpu()
            for block in iterate_blocks(len(moments), len(self.cells))
        ]
        return torch.cat(parts).numpy()

    def _fit_detector(
        self,
        detector: Detector,
        visits: VisitLog,
        moments: Moments,
        config: StructrlConfig,
        rng: np.random.Generator,
    ) -> float:
        """Fit the detector on some users' graphs, test it on a fifth held out, and freeze it."""
        users = rng.permutation(len(moments))[:DETECTOR_USERS]
        moves = self._copy_array(self._build_subgraphs(visits, moments[users])[0])
        x = moves.log1p()
        targets = find_substructures(moves, config)
        x = x / x.amax((1, 2), keepdim=True).clamp(min=1e-6)
        held_count = len(x) // 5
        optimizer = torch.optim.Adam(detector.parameters(), 0.03, fused=True)

        def collate_batch(rows: Tensor) -> tuple[Tensor, Tensor]:
            return gather_rows(x, rows), gather_rows(targets, rows)

        def run_step(batch: tuple[Tensor, Tensor]) -> Tensor:
            graphs, batch_targets = batch
            weights = 0.2 + 10.0 * (graphs > 0)  # Empty cells are many and easy.
            loss = functional.binary_cross_entropy_with_logits(
                detector(graphs), batch_targets, weights
            )
            return step_optimizers(loss, optimizer)

        batches = self._copy_array(
            rng.integers(held_count, len(x), (DETECTOR_STEPS, ADVERSARIAL_BATCH_SIZE))
        )
        trainer = Trainer(detector, [optimizer], collate_batch, run_step, x.device)
        loss = trainer.run_epoch(zip(batches))
        detector.requires_grad_(False)
        if (edges := x[:held_count] > 0).any():
            is_correct = (detector(x[:held_count]) > 0) == targets[:held_count]
            self.detector_accuracy = np.array(
                [float(m[edges].float().mean()) for m in (is_correct, targets[:held_count])]
            )
        return float(loss)

    def _build_subgraphs(self, visits: VisitLog, moments: Moments) -> tuple[Array, Array]:
        """Return each user's moves among their top categories, and each cell's input index."""
        counts = visits.count_categories(moments).toarray()
        size = len(visits.categories) + 1
        nodes = np.sort(select_top_columns(counts, SUBGRAPH_SIZE)[0], axis=1)
        cells = nodes[:, :, None] * size + nodes[:, None, :]
        rows = np.repeat(np.arange(len(nodes)), cells[0].size)
        moves = visits.count_transitions(moments)[rows, cells.ravel()].reshape(cells.shape)
        padding = ((0, 0), *[(0, SUBGRAPH_SIZE - nodes.shape[1])] * 2)
        indices = np.pad(self._find_cell_indices(cells), padding, constant_values=len(self.cells))
        return np.pad(moves, padding), indices

    def _find_cell_indices(self, cells: Array) -> Array:
        """Return indices among the cells that are read, and their count for any other cell."""
        indices = np.searchsorted(self.cells, cells)
        return np.where(np.append(self.cells, -1)[indices] == cells, indices, len(self.cells))

    def _scale_transitions(self, moves: sparse.csr_array) -> sparse.csr_array:
        """Return log(1 + A), divided by each user's maximum."""
        cells = get_row_indices(moves), self._find_cell_indices(moves.indices)
        shape = moves.shape[0], len(self.cells) + 1
        return sparse.csr_array((normalize(moves.log1p(), "max").data, cells), shape)[:, :-1]

    def _copy_array(self, values: Array) -> Tensor:
        return copy_to_device(values, self.autoencoder.mean.device)
