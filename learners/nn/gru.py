"""GRU, AUGRU and AGRU over sequences of unequal length.

    r = σ(x_r + h U_r)    u = σ(x_u + h U_u)    c = tanh(x_c + r ∘ (h U_c))
    h ← (1 − z) ∘ h + z ∘ c,  with z = u (GRU), a u (AUGRU) or a (AGRU)

The reference implementation is a PyTorch loop in gru_packed.py. On a GPU, the kernels of
gru_triton.py replace it once they have matched it on a random input.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import torch
from torch import Tensor, nn

from learners.nn.gru_packed import run_packed_gru
from learners.nn.ragged import Segments, pack_segments

MAX_KERNEL_ERROR = 0.01
"""The relative error allowed to the kernels. TF32 products have about 0.001."""

type GruFunction = Callable[[Tensor, Tensor, Segments, Tensor, Tensor | None, bool], Tensor]

_logger = logging.getLogger(__name__)
_is_reference_forced = ContextVar("is_reference_forced", default=False)


class Gates(nn.Module):
    """A GRU's weights. `forward` projects n inputs to n × 3 × width: x_r, x_u and x_c."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.input = nn.Parameter(torch.empty(3, width, width).uniform_(-1, 1) / width**0.5)
        self.state = nn.Parameter(torch.empty(3, width, width).uniform_(-1, 1) / width**0.5)
        self.bias = nn.Parameter(torch.zeros(3, 1, width))

    def forward(self, x: Tensor) -> Tensor:
        # One product, since cuBLAS does not parallelize a batched one over its long inner axis.
        weight = self.input.transpose(0, 1).flatten(1)
        return torch.addmm(self.bias.flatten(), x, weight).unflatten(1, (3, -1))


def run_gru(
    inputs: Tensor,
    weight: Tensor,
    cells: Segments,
    *,
    sources: Tensor | None = None,
    attention: Tensor | None = None,
    gated: bool = True,
) -> Tensor:
    """Run a GRU from a zero state over each row of `cells`.

    Args:
        inputs: n × 3 × width, from `Gates`.
        weight: 3 × width × width: U_r, U_u and U_c.
        cells: The sequences.
        sources: For each cell, or each cell and candidate, its index in `inputs`. Cells may share
            an input. By default cell i reads input i.
        attention: Cells × candidates of a. Each sequence runs once for each candidate.
        gated: False for AGRU, which has no update gate.

    Returns:
        Without `attention`, cells × width of states, with 0 for padding. With it, rows ×
        candidates × width of last states, with 0 for an empty row.
    """
    if sources is None:
        sources = torch.arange(len(cells.rows), device=inputs.device)
    sources = sources.view(len(cells.rows), -1)
    if attention is not None:
        sources = sources.expand_as(attention)
    variant = attention is not None, gated, torch.is_grad_enabled()
    function: GruFunction = run_packed_gru
    if inputs.is_cuda and not _is_reference_forced.get():
        function = select_gpu_function(inputs.device, inputs.shape[2], *variant)
    return function(inputs, weight, cells, sources, attention, gated)


@contextmanager
def force_reference_gru() -> Iterator[None]:
    """Make `run_gru` use the PyTorch loop on every device."""
    token = _is_reference_forced.set(True)
    try:
        yield
    finally:
        _is_reference_forced.reset(token)


@cache
def select_gpu_function(
    device: torch.device, width: int, attended: bool, gated: bool, training: bool
) -> GruFunction:
    """Return the Triton kernels if they compile and match the loop, and otherwise the loop."""
    try:
        from learners.nn.gru_triton import run_triton_gru

        error = measure_error(run_triton_gru, device, width, attended, gated, training)
        if error < MAX_KERNEL_ERROR:
            return run_triton_gru
        cause = f"their relative error is {error:.2g}, above {MAX_KERNEL_ERROR}"
    except Exception as failure:  # Triton, its C compiler and CUDA share no exception type.
        cause = f"{type(failure).__name__}: {failure}"
    _logger.warning("The Triton GRU kernels are not used, so the GRU is slower: %s", cause)
    return run_packed_gru


def measure_error(
    function: GruFunction,
    device: torch.device,
    width: int,
    attended: bool,
    gated: bool,
    training: bool,
) -> float:
    """Return the largest relative error of `function`'s states and gradients against the loop's."""
    generator = torch.Generator().manual_seed(0)  # The global generators must not advance.
    lengths = torch.arange(19) % 5
    cell_shape = (40, 2 if attended else 1)
    cells = pack_segments(lengths.to(device), cell_shape[0])
    sources = torch.randint(30, cell_shape, generator=generator).to(device)
    values = [
        torch.randn(30, 3, width, generator=generator),
        torch.randn(3, width, width, generator=generator) / width**0.5,
        *([torch.rand(cell_shape, generator=generator)] if attended else []),
    ]
    leaves = [value.to(device).requires_grad_(training) for value in values]
    results = []
    for candidate in (function, run_packed_gru):
        attention = leaves[2] if attended else None
        states = candidate(leaves[0], leaves[1], cells, sources, attention, gated)
        gradients = torch.autograd.grad(states.sin().sum(), leaves) if training else ()
        results.append([states.detach(), *gradients])
    errors = [
        (actual - expected).norm() / expected.norm()
        for actual, expected in zip(*results, strict=True)
    ]
    return float(torch.stack(errors).max())
