"""Capture a training step in CUDA graphs, after checking it against the eager step."""

import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from learners.devices import iterate_leaves, map_tensors
from learners.nn.gru import force_reference_gru

TOLERANCE = 0.1
"""The relative difference allowed between the captured and the eager step. Rounding gives about
0.001, and more where it moves a sample across the corner of a ReLU or a hinge."""
NEGLIGIBLE_FRACTION = 1e-3
"""A gradient below this fraction of the largest is compared as if it had that size."""


class CaptureError(Exception):
    """The step was not captured or did not match. Weights and optimizers are unchanged."""


@dataclass(frozen=True)
class _CapturedStep:
    replay: Callable[[], None]
    inputs: list[Tensor]
    """The buffers that the graph reads."""
    output: Tensor


class GraphedStep:
    """Replays `run_step` from one CUDA graph for each combination of input shapes and constants.

    A graph writes to the addresses of the weights and the optimizers' state, so those tensors must
    not be replaced after the first call. Learning rates may change.
    """

    def __init__(
        self,
        run_step: Callable[[Any], Tensor],
        network: nn.Module,
        optimizers: Sequence[torch.optim.Optimizer],
    ) -> None:
        self._run_step = run_step
        self._network = network
        self._optimizers = optimizers
        self._device = next(network.parameters()).device
        self._recorder = GraphRecorder(self._device)
        self._steps: dict[Hashable, _CapturedStep] = {}
        self._groups = [group for optimizer in optimizers for group in optimizer.param_groups]
        self._rate_buffers = [torch.zeros((), device=self._device) for _ in self._groups]
        self._buffered_rates: list[float] = []

    def __call__(self, inputs: tuple[Any, ...]) -> Tensor:
        """Take a step on nested tuples of tensors and constants. The next call reuses the result.

        Raises:
            CaptureError: If compiling or capture fails, or the first step differs from the eager.
        """
        leaves = list(iterate_leaves(inputs))
        key = tuple(leaf.shape if isinstance(leaf, Tensor) else leaf for leaf in leaves)
        self._update_rate_buffers()
        if not self._steps:
            return self._run_first_step(key, inputs)
        if key not in self._steps:
            with _convert_errors():
                self._steps[key] = self._capture_step(inputs)
        step = self._steps[key]
        tensors = (leaf for leaf in leaves if isinstance(leaf, Tensor))
        for buffer, tensor in zip(step.inputs, tensors, strict=True):
            buffer.copy_(tensor, non_blocking=True)
        step.replay()
        return step.output

    def _run_first_step(self, key: Hashable, inputs: tuple[Any, ...]) -> Tensor:
        """Take the step eagerly and from the graph, from the same state and random numbers."""
        inputs = map_tensors(lambda tensor: tensor.to(self._device), inputs)
        snapshot = _Snapshot(self._network, self._optimizers)
        with self._recorder.use_stream(), force_reference_gru():
            expected = snapshot.measure_step(self._run_step(inputs))
        snapshot.restore_state()
        try:
            with _convert_errors():
                with self._recorder.use_stream():
                    self._run_step(inputs)  # Compiles the kernels.
                snapshot.restore_state()
                step = self._capture_step(inputs)
                step.replay()
            _compare_steps(snapshot.measure_step(step.output), expected)
        except CaptureError:
            snapshot.restore_state()
            raise
        self._steps[key] = step
        return step.output

    def _capture_step(self, inputs: tuple[Any, ...]) -> _CapturedStep:
        buffers = map_tensors(lambda tensor: tensor.to(self._device, copy=True), inputs)
        settings = [dict(group) for group in self._groups]
        try:
            for group, rate in zip(self._groups, self._rate_buffers, strict=True):
                group.update(lr=rate, capturable=True)
            replay, output = self._recorder.record_graph(lambda: self._run_step(buffers))
        finally:
            for group, original in zip(self._groups, settings, strict=True):
                group.clear()
                group.update(original)
        tensors = [leaf for leaf in iterate_leaves(buffers) if isinstance(leaf, Tensor)]
        return _CapturedStep(replay, tensors, output)

    def _update_rate_buffers(self) -> None:
        rates = [group["lr"] for group in self._groups]
        if rates != self._buffered_rates:
            for buffer, rate in zip(self._rate_buffers, rates, strict=True):
                buffer.fill_(rate)
            self._buffered_rates = rates


class GraphRecorder:
    """The CUDA calls of a capture. Its graphs share a memory pool, since they never overlap."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._stream = torch.cuda.Stream(device)
        self._pool = torch.cuda.graph_pool_handle()

    @contextmanager
    def use_stream(self) -> Iterator[None]:
        """Run on the capture stream, in order with the current stream, and with TF32 products."""
        current = torch.cuda.current_stream(self._device)
        precision = torch.backends.cuda.matmul.fp32_precision
        self._stream.wait_stream(current)
        try:
            torch.backends.cuda.matmul.fp32_precision = "tf32"
            with torch.cuda.stream(self._stream):
                yield
        finally:
            torch.backends.cuda.matmul.fp32_precision = precision
            current.wait_stream(self._stream)

    def record_graph(self, function: Callable[[], Tensor]) -> tuple[Callable[[], None], Tensor]:
        """Record `function` without running it. Return the replay function and the output."""
        graph = torch.cuda.CUDAGraph()
        generator = torch.cuda.default_generators[self._device.index]
        generator_state = generator.clone_state()
        try:
            with self.use_stream():
                graph.capture_begin(self._pool, capture_error_mode="thread_local")
                try:
                    with _forbid_synchronization():
                        output = function()
                finally:
                    graph.capture_end()
        except Exception:
            # An aborted capture leaves the generator in capture mode, where eager draws fail.
            generator.graphsafe_set_state(generator_state)
            raise
        return graph.replay, output


class _Snapshot:
    """The weights, buffers, optimizer state and random state before a step."""

    def __init__(self, network: nn.Module, optimizers: Sequence[torch.optim.Optimizer]) -> None:
        self._network = network
        self._optimizers = optimizers
        self._copies = {tensor: tensor.detach().clone() for tensor in self._iterate_tensors()}
        self._device = next(network.parameters()).device
        is_cuda = self._device.type == "cuda"
        self._generator = (
            torch.cuda.default_generators[self._device.index]
            if is_cuda
            else torch.default_generator
        )
        self._random_state = self._generator.get_state()

    @torch.no_grad()
    def restore_state(self) -> None:
        for tensor in self._iterate_tensors():
            if tensor in self._copies:
                tensor.copy_(self._copies[tensor])
            else:
                tensor.zero_()  # Adam creates its state, as zeros, in its first step.
        self._network.zero_grad()
        self._generator.set_state(self._random_state)

    @torch.no_grad()
    def measure_step(self, loss: Tensor) -> dict[str, Tensor]:
        """Return the loss, the gradients and the size of each update since the snapshot."""
        parameters = dict(self._network.named_parameters())
        updates = [(weight - self._copies[weight]).norm() for weight in parameters.values()]
        values = {"loss": loss.clone(), "weight update": torch.stack(updates)}
        for name, weight in parameters.items():
            if weight.grad is not None:
                gradient = weight.grad._values() if weight.grad.is_sparse else weight.grad
                values[f"gradient of {name}"] = gradient.clone()
        return values

    def _iterate_tensors(self) -> Iterator[Tensor]:
        yield from self._network.parameters()
        yield from self._network.buffers()
        for optimizer in self._optimizers:
            for state in optimizer.state.values():
                yield from state.values()


def _compare_steps(actual: dict[str, Tensor], expected: dict[str, Tensor]) -> None:
    norms = {name: float(value.norm()) for name, value in expected.items()}
    largest_gradient = max(norm for name, norm in norms.items() if name.startswith("gradient"))
    for name, value in expected.items():
        difference = float((actual.get(name, 0) - value).norm())
        scale = max(norms[name], NEGLIGIBLE_FRACTION * largest_gradient, 1e-12)
        if not difference <= TOLERANCE * scale:
            raise CaptureError(
                f"the {name} has a relative error of {difference / scale:.2g} against the eager "
                f"step, above the tolerance of {TOLERANCE}"
            )


@contextmanager
def _convert_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Triton, cuBLAS and CUDA share no exception type.
        raise CaptureError(f"{type(error).__name__}: {error}") from error


@contextmanager
def _forbid_synchronization() -> Iterator[None]:
    """Raise before a synchronizing call reaches CUDA, where it would invalidate the capture."""
    mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(mode)
