"""The step loop that every learner shares: eager on a CPU, and from CUDA graphs on a GPU."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from learners import ranks
from learners.arrays import Array
from learners.devices import move_tensors
from learners.nn.cuda_graph import CaptureError, GraphedStep
from learners.nn.gru import force_reference_gru

_logger = logging.getLogger(__name__)


class Trainer:
    """Runs `run_step(collate_batch(*request))` for each request of an epoch.

    A request holds index tensors and capacities. For one combination of their shapes and values,
    both functions must launch the same operations on the same shapes, and must not synchronize.

    Args:
        network: Every module that a step changes.
        optimizers: Every optimizer that a step calls.
        collate_batch: Builds a batch, as nested tuples of tensors, on `data_device`.
        run_step: Updates the weights from a batch, and returns the loss detached.
        data_device: Where the data set and the requests are. If that is not the network's device,
            each batch is collated there and then copied.
    """

    def __init__(
        self,
        network: nn.Module,
        optimizers: Sequence[torch.optim.Optimizer],
        collate_batch: Callable[..., Any],
        run_step: Callable[[Any], Tensor],
        data_device: torch.device,
    ) -> None:
        self._network = network
        self._optimizers = optimizers
        self._device = next(network.parameters()).device
        self._prepare_inputs: Callable[..., Any]
        self._run_step: Callable[[Any], Tensor]
        if data_device.type == self._device.type:
            self._prepare_inputs = lambda *request: request
            self._run_step = lambda request: run_step(collate_batch(*request))
        else:
            self._prepare_inputs = collate_batch
            self._run_step = run_step
        self._graphed_step: GraphedStep | None = None
        self._has_capture_failed = False

    def run_epoch(self, requests: Iterable[tuple[Any, ...]]) -> Tensor:
        """Take a step for each request, and return the mean loss on the network's device."""
        total: Tensor | float = 0.0
        step_count = 0
        for request in requests:
            total = total + self._take_step(self._prepare_inputs(*request))
            step_count += 1
        return torch.as_tensor(total) / max(step_count, 1)

    def _take_step(self, inputs: Any) -> Tensor:
        if supports_graphs(self._device) and not self._has_capture_failed:
            # Created late, because resuming from a checkpoint replaces the optimizers' state.
            if self._graphed_step is None:
                self._graphed_step = GraphedStep(self._run_step, self._network, self._optimizers)
            try:
                return self._graphed_step(inputs)
            except CaptureError as error:
                _logger.warning("Training eagerly, which is slower than a CUDA graph: %s", error)
                self._graphed_step = None
                self._has_capture_failed = True
        with force_reference_gru() if self._has_capture_failed else nullcontext():
            return self._run_step(move_tensors(inputs, self._device))


def supports_graphs(device: torch.device) -> bool:
    """Several ranks exchange gradients through the host, which a graph cannot capture."""
    return device.type == "cuda" and ranks.get_world_size() == 1


def split_batches(indices: Array, batch_count: int) -> Array:
    """Return `indices` in order as `batch_count` rows of one size.

    Where they do not divide evenly, a batch begins with the last index of the one before.
    """
    batch_size = -(-len(indices) // batch_count)
    starts = np.arange(batch_count) * (len(indices) - batch_size) // max(batch_count - 1, 1)
    return indices[starts[:, None] + np.arange(batch_size)]
