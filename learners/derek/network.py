"""DEREK's network: a retention block, and a softmax head for each attribute."""

from collections.abc import Iterator, Sequence

import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from learners.arrays import Array, iterate_blocks
from learners.derek.config import DerekConfig
from learners.nn.dropout import Dropout, apply_dropout
from learners.nn.ragged import SparseBatch, load_sparse_batch


class Retention(nn.Module):
    """Project a row of ratings, and pass it through two gates.

                h = relu(W₁x + b₁)
    overlook    o = h ∘ softmax(W₂h + b₂)
    yield       z = tanh(W₃o + b₃) ∘ σ(W₄o + b₄) + o

    With shortcuts the softmax is scaled by the width, so that it shrinks no signal on average.
    """

    def __init__(self, item_count: int, config: DerekConfig) -> None:
        super().__init__()
        width = config.dimension
        self.gain = width if config.shortcuts else 1
        self.dropout = Dropout(config.dropout)
        self.narrow = nn.Linear(item_count, width)
        self.overlook, self.content, self.gate = (nn.Linear(width, width) for _ in range(3))

    def forward(self, x: Tensor) -> Tensor:
        h = self.dropout(self.narrow(x).relu())
        o = h * self.overlook(h).softmax(1) * self.gain
        return self.content(o).tanh() * self.gate(o).sigmoid() + o


class DerekNetwork(nn.Module):
    def __init__(self, item_count: int, class_counts: list[int], config: DerekConfig) -> None:
        super().__init__()
        self.item_count = item_count
        self.class_counts = class_counts
        self.dropout = config.dropout
        self.blocks = nn.ModuleList(
            Retention(item_count, config) for _ in range(1 if config.shared else len(class_counts))
        )
        self.heads = nn.ModuleList(nn.Linear(config.dimension, count) for count in class_counts)
        self.skip = (
            nn.Parameter(torch.zeros(item_count, sum(class_counts))) if config.shortcuts else None
        )

    def encode_inputs(self, x: Tensor) -> list[Tensor]:
        return [block(x) for block in self.blocks]

    def forward(self, x: Tensor) -> list[Tensor]:
        z = self.encode_inputs(x)
        logits = [head(z[n % len(z)]) for n, head in enumerate(self.heads)]
        if self.skip is None:
            return logits
        return list((torch.cat(logits, dim=1) + x @ self.skip).split(self.class_counts, dim=1))

    def densify_ratings(self, ratings: SparseBatch) -> Tensor:
        """Return users × items, with some ratings dropped in training."""
        values = apply_dropout(ratings.values, self.dropout, self.training)
        return ratings._replace(values=values).to_dense(self.item_count)

    @torch.no_grad()
    def compute_logits(self, inputs: sparse.csr_array) -> Tensor:
        """Return users × the classes of all attributes."""
        return torch.cat([torch.cat(self(x), 1) for x in self._iterate_dense_blocks(inputs)])

    @torch.no_grad()
    def compute_vectors(self, inputs: sparse.csr_array) -> Array:
        blocks = self._iterate_dense_blocks(inputs)
        return torch.cat([torch.cat(self.encode_inputs(x), 1).cpu() for x in blocks]).numpy()

    def _iterate_dense_blocks(self, inputs: sparse.csr_array) -> Iterator[Tensor]:
        """Yield `inputs` as one or more dense blocks on the network's device."""
        device = next(self.parameters()).device
        if not inputs.shape[0]:
            yield torch.zeros(inputs.shape, device=device)
        for block in iterate_blocks(*inputs.shape):
            yield self.densify_ratings(load_sparse_batch(inputs[block], device))


def compute_cross_entropy(logits: Sequence[Tensor], labels: Tensor) -> Tensor:
    """Return the sum over users and attributes. A missing label adds nothing."""
    losses = [
        functional.cross_entropy(z, y, ignore_index=-1, reduction="sum")
        for z, y in zip(logits, labels.T, strict=True)
    ]
    return torch.stack(losses).sum()
