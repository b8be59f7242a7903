"""Divide each batch between the ranks of `torchrun`. With one rank, nothing here changes a result.

Only rank 0 reads the graph, validates and decides. It broadcasts what to fit and, after each epoch,
whether to continue. Every rank builds the same batches and takes its part of each, so the steps are
those that one process would take.
"""

import atexit
import os
import re
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, distributed, nn

from learners import LearnerError
from learners.arrays import Array
from learners.ranks import get_rank, get_world_size, is_single_host

PROCESS_GROUP_TIMEOUT = timedelta(days=1)
"""Ranks wait for as long as rank 0 extracts or tests. A rank that exits is detected at once."""


def join_process_group(rendezvous_path: Path) -> None:
    """On one host, the ranks connect through `rendezvous_path` and communicate on loopback."""
    if distributed.is_initialized():
        return
    if is_single_host():
        os.environ.setdefault("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))
    method = f"file://{rendezvous_path}" if is_single_host() else "env://"
    distributed.init_process_group(
        "gloo", method, PROCESS_GROUP_TIMEOUT, get_world_size(), get_rank()
    )
    atexit.register(distributed.destroy_process_group)


@contextmanager
def convert_rank_errors() -> Iterator[None]:
    """Raise LearnerError when another rank has exited, which torch reports as a lost connection."""
    try:
        yield
    except RuntimeError as error:
        if get_world_size() > 1 and re.search("gloo|nccl|connection", str(error), re.IGNORECASE):
            raise LearnerError(
                "Another rank has stopped, so nothing was published: see its output, "
                "then run this again."
            ) from error
        raise


def broadcast_object(value: Any = None) -> Any:
    """Return rank 0's `value` on every rank."""
    values = [value]
    if get_world_size() > 1:
        distributed.broadcast_object_list(values)
    return values[0]


def select_rank_columns(batches: Array) -> Array:
    """Return this rank's part of each row. It is never empty, since every rank takes every step."""
    parts = np.array_split(batches, min(get_world_size(), batches.shape[1]), axis=1)
    return np.ascontiguousarray(parts[get_rank() % len(parts)])


def create_rank_generator(common: np.random.Generator) -> np.random.Generator:
    """Return a generator for draws that differ by rank, which would desynchronize `common`."""
    if get_world_size() == 1:
        return common
    return np.random.default_rng([int(common.integers(2**63)), get_rank()])


def average_over_ranks(value: Tensor) -> Tensor:
    """Return the mean of `value` over the ranks, on the CPU."""
    total = value.cpu().clone()
    if get_world_size() > 1:
        distributed.all_reduce(total)
    return total / get_world_size()


def distribute_loss(
    network: nn.Module, compute_loss: Callable[..., Tensor], sparse_tables: Sequence[nn.Parameter]
) -> Callable[..., Tensor]:
    """Return `compute_loss` with its gradient averaged over the ranks."""
    if get_world_size() == 1:
        return compute_loss
    # NCCL is faster between GPUs, but only Gloo sums sparse tensors.
    uses_nccl = next(network.parameters()).is_cuda and not sparse_tables
    return nn.parallel.DistributedDataParallel(
        _LossModule(network, compute_loss, sparse_tables),
        process_group=_get_nccl_group() if uses_nccl else None,
    )


def list_dense_parameters(
    network: nn.Module, sparse_tables: Sequence[nn.Parameter]
) -> list[nn.Parameter]:
    excluded = set(sparse_tables)
    return [p for p in network.parameters() if p.requires_grad and p not in excluded]


@cache
def _get_nccl_group() -> Any:
    return distributed.new_group(timeout=PROCESS_GROUP_TIMEOUT, backend="nccl")


class _LossModule(nn.Module):
    def __init__(
        self,
        network: nn.Module,
        compute_loss: Callable[..., Tensor],
        sparse_tables: Sequence[nn.Parameter],
    ) -> None:
        super().__init__()
        # DistributedDataParallel expects a sparse gradient only from a sparse Embedding's weight.
        self.tables = nn.ModuleList(nn.Embedding(0, 0, sparse=True) for _ in sparse_tables)
        for embedding, table in zip(self.tables, sparse_tables, strict=True):
            embedding.weight = table
        # Only parameters are registered, because buffers would be sent at every step.
        self.dense = nn.ParameterList(list_dense_parameters(network, sparse_tables))
        self._functions = (compute_loss,)  # The tuple hides the buffers of a loss that is a module.

    def forward(self, *batch: Any) -> Tensor:
        # Every parameter gets a gradient. Detecting the unused ones would synchronize with a GPU.
        return self._functions[0](*batch) + sum(p.flatten()[:0].sum() for p in self.dense)
