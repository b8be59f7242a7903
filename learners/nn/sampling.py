"""Draw negative samples on the device, at a cost that does not depend on the population's size."""

import torch
from torch import Tensor


def draw_fractions(count: int, device: torch.device) -> Tensor:
    """Return independent uniform numbers in [0, 1), precise enough to index any table."""
    return torch.rand(count, dtype=torch.float64, device=device)


def draw_stratified_fractions(count: int, device: torch.device) -> Tensor:
    """Return one uniform number from each of `count` equal parts of [0, 1), in ascending order.

    Scaled to a population of `count`, they select each member once.
    """
    return (torch.arange(count, device=device) + draw_fractions(count, device)) / count


def scale_to_indices(fractions: Tensor, sizes: Tensor | int) -> Tensor:
    """Return an index below `sizes` for each of `fractions`, or 0 where the size is 0."""
    return (fractions * sizes).long().clamp(max=sizes - 1).clamp(min=0)


def find_weighted_indices(cumulative_weights: Tensor, targets: Tensor) -> Tensor:
    """Return the index of the interval of `cumulative_weights` that holds each of `targets`."""
    indices = torch.searchsorted(cumulative_weights, targets, right=True)
    return indices.clamp(max=len(cumulative_weights) - 1)
