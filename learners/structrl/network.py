"""StructRL's networks: the autoencoder, the detector, the discriminator and the heads."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from learners.nn.dropout import Dropout
from learners.nn.ragged import Segments, gather_rows

SUBGRAPH_SIZE = 32
"""The detector and the discriminator see a user's graph on their most visited categories."""
HIDDEN_WIDTH = 128


class Autoencoder(nn.Module):
    """z = Enc(x − x̄) and x̂ = x̄ + Dec(z), over the cells of vec(A) that users fill."""

    def __init__(self, cell_count: int, dimension: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(cell_count))
        self.encoder = nn.Sequential(
            nn.Linear(cell_count, HIDDEN_WIDTH), nn.Tanh(), nn.Linear(HIDDEN_WIDTH, dimension)
        )
        self.decoder = nn.Sequential(
            nn.Linear(dimension, HIDDEN_WIDTH), nn.Tanh(), nn.Linear(HIDDEN_WIDTH, cell_count)
        )

    def encode_graphs(self, x: Tensor) -> Tensor:
        return self.encoder(x - self.mean)

    def forward(self, x: Tensor) -> Tensor:
        return self.mean + self.decoder(self.encode_graphs(x))


class Detector(nn.Module):
    """A CNN that imitates the search for substructures, so that they have a gradient.

    Neighbouring cells are unrelated categories, so its filters span whole rows and columns: one
    pools each node's edges, and one multiplies rows into columns, which follows two moves.
    """

    def __init__(self, channels: int = 4) -> None:
        super().__init__()
        self.edges = nn.Conv2d(1, 2 * channels, 1)
        self.cells = nn.Sequential(nn.Linear(5 * channels + 1, 24), nn.ReLU(), nn.Linear(24, 1))

    def forward(self, x: Tensor) -> Tensor:
        """Return graphs × nodes × nodes of logits."""
        x = x.clamp(0, 1)[:, None]
        off_diagonal = 1 - torch.eye(SUBGRAPH_SIZE, device=x.device)
        present, weight = (x * self.edges(x)).chunk(2, dim=1)
        present = torch.tanh(8 * present)
        steps = present * off_diagonal
        degree = weight.sum(2) + weight.sum(3)
        degree = (degree - degree.mean(2, keepdim=True))[..., None].expand_as(steps)
        maps = [
            present,
            steps.mT,
            torch.tanh(steps @ steps).mT,
            degree,
            degree.mT,
            off_diagonal.expand_as(x),
        ]
        return self.cells(torch.cat(maps, dim=1).permute(0, 2, 3, 1))[..., 0]


def create_discriminator() -> nn.Module:
    return nn.Sequential(
        nn.Flatten(), nn.Linear(SUBGRAPH_SIZE**2, 64), nn.LeakyReLU(0.2), nn.Linear(64, 1)
    )


def create_activity_head(dimension: int, categories: int) -> nn.Module:
    """Return the paper's head, from a user's vector to logits over activity types."""
    return nn.Sequential(
        nn.Linear(dimension, HIDDEN_WIDTH), nn.ReLU(), nn.Linear(HIDDEN_WIDTH, categories)
    )


class VisitedCells(NamedTuple):
    """A row for each moment, and a cell for each category that its user had visited by then."""

    cells: Segments
    categories: Tensor


class CountingHead(nn.Module):
    """Logits for all categories from the context. Those that the user has visited are corrected by
    what their own counts say, so the context has to explain only what counting cannot."""

    def __init__(self, context: int, features: int, categories: int, dropout: float) -> None:
        super().__init__()
        self.context = nn.Sequential(
            Dropout(dropout), nn.Linear(context, 64), nn.SiLU(), Dropout(dropout)
        )
        self.everyone = nn.Linear(64, categories)
        self.shared = nn.Linear(64, 48)
        self.kinds = nn.Parameter(torch.zeros(categories, 48))
        self.own = nn.Linear(features + 1, 48)
        self.out = nn.Linear(48, 1)
        nn.init.zeros_(self.out.weight)

    def forward(
        self, context: Tensor, visited: VisitedCells, features: Tensor, prior: Tensor
    ) -> Tensor:
        """`features` has a row for each cell of `visited`."""
        hidden = self.context(context)
        logits = self.everyone(hidden) + prior
        indices = visited.cells.rows * len(self.kinds) + visited.categories
        own = self.own(torch.column_stack([features, gather_rows(logits.flatten(), indices) / 4]))
        own = own + gather_rows(self.shared(hidden), visited.cells.rows)
        own = own + gather_rows(self.kinds, visited.categories)
        corrections = 4 * self.out(functional.silu(own))[:, 0] * visited.cells.mask
        return logits.flatten().index_add(0, indices, corrections).view_as(logits)
