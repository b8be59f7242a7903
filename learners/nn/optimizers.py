"""Optimizers whose step does not visit every row of a large embedding table."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from learners import devices, distributed
from learners.nn.ragged import find_unique_indices

MAX_DENSE_ROWS = 50_000
"""A larger table is updated row by row. A smaller one keeps Adam, at a bounded cost per step."""
ROW_RATE_FACTOR = 5
"""After each gradient of a rare row, Adam's momentum moves it about this many times as far."""


class RowAdagrad(torch.optim.Optimizer):
    """Adagrad with one accumulator per row. A row may have one non-zero entry in a sparse gradient.

    torch.optim.Adagrad keeps one per coordinate, which doubles the memory and slows a step.
    """

    def __init__(self, tables: Iterable[nn.Parameter], learning_rate: float) -> None:
        super().__init__(tables, {"lr": learning_rate})
        for table in self.param_groups[0]["params"]:
            self.state[table]["sums"] = table.new_full((len(table),), 1e-8)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for table in group["params"]:
            if table.grad is None:
                continue
            rows = table.grad._indices()[0]
            gradients = table.grad._values()
            sums = self.state[table]["sums"].index_add_(0, rows, gradients.square().mean(1))
            scales = -group["lr"] * sums.index_select(0, rows).rsqrt()
            table.index_add_(0, rows, gradients * scales[:, None])


def is_large_table(table: Tensor) -> bool:
    return len(table) > MAX_DENSE_ROWS


def narrow_table(table: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    """Return a table and indices that select the same rows as the arguments.

    A large table in training is replaced by its selected rows, so that its gradient is sparse.
    """
    if not (is_large_table(table) and torch.is_grad_enabled()):
        return table, indices
    unique = find_unique_indices(indices, len(table), devices.uses_fixed_shapes(table.device))
    return functional.embedding(unique.values, table, sparse=True), unique.inverse


def create_optimizers(
    network: nn.Module,
    sparse_tables: Sequence[nn.Parameter],
    learning_rate: float,
    weight_decay: float = 0,
) -> list[torch.optim.Optimizer]:
    """Return RowAdagrad for `sparse_tables`, and Adam for the other parameters of `network`."""
    dense = distributed.list_dense_parameters(network, sparse_tables)
    adam = torch.optim.Adam(dense, learning_rate, weight_decay=weight_decay, fused=True)
    if not sparse_tables:
        return [adam]
    return [adam, RowAdagrad(sparse_tables, ROW_RATE_FACTOR * learning_rate)]


def step_optimizers(loss: Tensor, *optimizers: torch.optim.Optimizer) -> Tensor:
    """Take one gradient step, and return `loss` detached."""
    for optimizer in optimizers:
        optimizer.zero_grad()
    loss.backward()
    for optimizer in optimizers:
        optimizer.step()
    return loss.detach()
