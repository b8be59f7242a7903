"""F(x): the edges of a user's graph that join frequent nodes, or lie on a short cycle."""

import torch
from torch import Tensor

from learners.structrl.config import StructrlConfig


def find_cycle_edges(moves: Tensor, length: int, min_moves: int) -> Tensor:
    """Return graphs × nodes × nodes: whether each edge is on a cycle of at most `length` edges.

    Edge i→j is on one exactly when j reaches i within length − 1 steps. So the depth-limited search
    runs from all nodes at once, a matrix product per level, and no cycle is ever listed.
    """
    edges = (moves >= min_moves).float()
    edges.diagonal(dim1=1, dim2=2).zero_()
    reached = edges
    for _ in range(length - 2):
        reached = torch.baddbmm(edges, reached, edges).clamp_(max=1)
    return (edges * reached.mT) > 0


def find_frequent_nodes(moves: Tensor) -> Tensor:
    """Return graphs × nodes: whether more moves touch a node than touch the user's average node."""
    degree = moves.sum(1) + moves.sum(2)
    return degree * (degree > 0).sum(1, keepdim=True) > degree.sum(1, keepdim=True)


def find_substructures(moves: Tensor, config: StructrlConfig) -> Tensor:
    mask = torch.zeros_like(moves, dtype=torch.bool)
    if config.substructures != "nodes":
        mask |= find_cycle_edges(moves, config.circle_length, config.min_moves)
    if config.substructures != "circles":
        frequent = find_frequent_nodes(moves)
        mask |= frequent[:, :, None] & frequent[:, None, :] & (moves > 0)
    return mask.float()
