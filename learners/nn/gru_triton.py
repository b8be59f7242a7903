"""The GRU of gru.py as one Triton kernel for each direction.

A program takes BLOCK sequences through all their time steps. It multiplies in tiles, and passes
the state from step to step through global memory, so one kernel serves every width. With
TRITON_INTERPRET=1 the kernels run on a CPU.
"""

# mypy: disable-error-code="no-untyped-def, untyped-decorator"
# Triton reads a kernel's annotations as its own types, so pointers have none.

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from learners.nn.ragged import Segments, gather_rows

SEQUENCES_PER_PROGRAM = 16
MIN_TILE = 16
MAX_TILE = 64


def run_triton_gru(
    inputs: Tensor,
    weight: Tensor,
    cells: Segments,
    sources: Tensor,
    attention: Tensor | None,
    gated: bool,
) -> Tensor:
    """See `run_gru`. `sources` is cells × candidates."""
    states = _TritonGru.apply(
        inputs.contiguous(),
        weight.contiguous(),
        None if attention is None else attention.contiguous(),
        sources.contiguous(),
        cells.starts.contiguous(),
        cells.lengths.contiguous(),
        gated,
        torch.is_grad_enabled(),
    )
    if attention is None:
        return states
    last_cells = (cells.starts + cells.lengths - 1).clamp(min=0)
    last_states = gather_rows(states.unflatten(0, attention.shape), last_cells)
    return last_states * (cells.lengths > 0)[:, None, None]


class _TritonGru(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        inputs: Tensor,
        weight: Tensor,
        attention: Tensor | None,
        sources: Tensor,
        starts: Tensor,
        lengths: Tensor,
        gated: bool,
        training: bool,
    ) -> Tensor:
        width = weight.shape[1]
        candidate_count = sources.shape[1]
        sequence_count = len(lengths) * candidate_count
        states = inputs.new_zeros(sources.numel(), width)
        gates = inputs.new_empty(len(states), 4, width) if training else None
        ctx.grid = (triton.cdiv(sequence_count, SEQUENCES_PER_PROGRAM),)
        ctx.options = {
            "sequence_count": sequence_count,
            "candidate_count": candidate_count,
            "WIDTH": width,
            "TILE": min(max(triton.next_power_of_2(width), MIN_TILE), MAX_TILE),
            "BLOCK": SEQUENCES_PER_PROGRAM,
            "GATED": gated,
            # Predictions keep float32 accuracy, so that they do not depend on the device.
            "PRECISION": "tf32" if training else "tf32x3",
            # Pipelining would load a state before the previous step has stored it.
            "num_stages": 1,
        }
        operands = weight, attention, sources, starts, lengths, states, gates
        _run_forward[ctx.grid](inputs, *operands, **ctx.options)
        ctx.save_for_backward(*operands)
        ctx.input_shape = inputs.shape
        return states

    @staticmethod
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor | None, ...]:
        operands = ctx.saved_tensors
        weight, attention, _, _, _, states, _ = operands
        width = weight.shape[1]
        d_inputs = states.new_zeros(ctx.input_shape)
        d_products = states.new_zeros(len(states), 3 * width)
        d_attention = None if attention is None else torch.zeros_like(attention)
        d_carried = states.new_zeros(ctx.options["sequence_count"], width)
        gradients = d_states.contiguous(), d_inputs, d_products, d_attention, d_carried
        _run_backward[ctx.grid](*operands, *gradients, **ctx.options)
        # A state precedes the next cell's. At a row's first cell, d_products is 0.
        shift = ctx.options["candidate_count"]
        d_weight = (states[:-shift].T @ d_products[shift:]).view(width, 3, width).transpose(0, 1)
        return d_inputs, d_weight, d_attention, None, None, None, None, None


@triton.jit
def _load_sequences(starts, lengths, sequence_count, candidate_count, BLOCK: tl.constexpr):
    """Return columns of this program's sequences, their first state indices and their lengths."""
    sequence = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)).to(tl.int64)[:, None]
    exists = sequence < sequence_count
    row = sequence // candidate_count
    first_state = tl.load(starts + row, exists, 0) * candidate_count + sequence % candidate_count
    return sequence, first_state, tl.load(lengths + row, exists, 0).to(tl.int32)


@triton.jit(do_not_specialize=["sequence_count", "candidate_count"])
def _run_forward(
    inputs, weight, attention, sources, starts, lengths, states, gates,
    sequence_count, candidate_count,
    WIDTH: tl.constexpr, TILE: tl.constexpr, BLOCK: tl.constexpr,
    GATED: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    """Store every state and, unless `gates` is None, each step's r, u, h U_c and c."""
    _, first_state, length = _load_sequences(
        starts, lengths, sequence_count, candidate_count, BLOCK
    )
    tile = tl.arange(0, TILE)
    step_count = tl.max(length)
    step = 0
    while step < step_count:
        state = first_state + step * candidate_count
        is_active = step < length
        has_previous = is_active & (state > first_state)
        x = inputs + tl.load(sources + state, is_active, 0) * 3 * WIDTH
        previous = states + (state - candidate_count) * WIDTH
        for column_start in range(0, WIDTH, TILE):
            column = column_start + tile[None, :]
            mask = is_active & (column < WIDTH)
            r = tl.load(x + column, mask, 0.0)
            u = tl.load(x + WIDTH + column, mask, 0.0)
            c = tl.load(x + 2 * WIDTH + column, mask, 0.0)
            g = tl.zeros((BLOCK, TILE), tl.float32)
            for inner_start in range(0, WIDTH, TILE):
                inner = inner_start + tile
                h = tl.load(previous + inner[None, :], has_previous & (inner < WIDTH)[None, :], 0.0)
                u_r = weight + inner[:, None] * WIDTH + column
                inside = (inner < WIDTH)[:, None] & (column < WIDTH)
                r = tl.dot(h, tl.load(u_r, inside, 0.0), r, PRECISION)
                if GATED:
                    u = tl.dot(h, tl.load(u_r + WIDTH * WIDTH, inside, 0.0), u, PRECISION)
                g = tl.dot(h, tl.load(u_r + 2 * WIDTH * WIDTH, inside, 0.0), g, PRECISION)
            r = tl.sigmoid(r)
            u = tl.sigmoid(u) if GATED else tl.full((BLOCK, TILE), 1.0, tl.float32)
            c = 2 * tl.sigmoid(2 * (c + r * g)) - 1
            z = u
            if attention is not None:
                z *= tl.load(attention + state, is_active, 0.0)
            h = tl.load(previous + column, has_previous & mask, 0.0)
            tl.store(states + state * WIDTH + column, h + z * (c - h), mask)
            if gates is not None:
                saved = gates + state * 4 * WIDTH + column
                tl.store(saved, r, mask)
                tl.store(saved + WIDTH, u, mask)
                tl.store(saved + 2 * WIDTH, g, mask)
                tl.store(saved + 3 * WIDTH, c, mask)
        tl.debug_barrier()  # Other threads read this state in the next step.
        step += 1


@triton.jit(do_not_specialize=["sequence_count", "candidate_count"])
def _run_backward(
    weight, attention, sources, starts, lengths, states, gates,
    d_states, d_inputs, d_products, d_attention, d_carried,
    sequence_count, candidate_count,
    WIDTH: tl.constexpr, TILE: tl.constexpr, BLOCK: tl.constexpr,
    GATED: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    """Store the gradients of the inputs, the attention, and the products h U_r, h U_u and h U_c.

    `d_carried` holds the gradient that each sequence's later steps pass back to its state.
    """
    sequence, first_state, length = _load_sequences(
        starts, lengths, sequence_count, candidate_count, BLOCK
    )
    tile = tl.arange(0, TILE)
    carried = d_carried + sequence * WIDTH
    step = tl.max(length) - 1
    while step >= 0:
        state = first_state + step * candidate_count
        is_active = step < length
        has_previous = is_active & (state > first_state)
        d_x = d_inputs + tl.load(sources + state, is_active, 0) * 3 * WIDTH
        d_product = d_products + state * 3 * WIDTH
        a = tl.full((BLOCK, 1), 1.0, tl.float32)
        if attention is not None:
            a = tl.load(attention + state, is_active, 0.0)
        d_a = tl.zeros((BLOCK, 1), tl.float32)
        for column_start in range(0, WIDTH, TILE):
            column = column_start + tile[None, :]
            mask = is_active & (column < WIDTH)
            saved = gates + state * 4 * WIDTH + column
            r = tl.load(saved, mask, 0.0)
            u = tl.load(saved + WIDTH, mask, 0.0)
            g = tl.load(saved + 2 * WIDTH, mask, 0.0)
            c = tl.load(saved + 3 * WIDTH, mask, 0.0)
            h = tl.load(
                states + (state - candidate_count) * WIDTH + column, has_previous & mask, 0.0
            )
            d_h = tl.load(carried + column, mask, 0.0)
            d_h += tl.load(d_states + state * WIDTH + column, mask, 0.0)
            d_z = d_h * (c - h)
            d_a += tl.sum(d_z * u, 1, keep_dims=True)
            d_u = d_z * a * u * (1 - u)
            d_c = d_h * a * u * (1 - c * c)
            d_g = d_c * r
            d_r = d_g * g * (1 - r)
            tl.atomic_add(d_x + column, d_r, mask, "relaxed")
            tl.atomic_add(d_x + WIDTH + column, d_u, mask, "relaxed")
            tl.atomic_add(d_x + 2 * WIDTH + column, d_c, mask, "relaxed")
            tl.store(d_product + column, d_r, has_previous & mask)
            tl.store(d_product + WIDTH + column, d_u, has_previous & mask)
            tl.store(d_product + 2 * WIDTH + column, d_g, has_previous & mask)
            tl.debug_barrier()  # Every thread has read the carried gradient.
            tl.store(carried + column, d_h * (1 - a * u), mask)
        if attention is not None:
            tl.store(d_attention + state, d_a, is_active)
        tl.debug_barrier()
        for column_start in range(0, WIDTH, TILE):
            column = column_start + tile[None, :]
            mask = has_previous & (column < WIDTH)
            d_previous = tl.load(carried + column, mask, 0.0)
            for inner_start in range(0, WIDTH, TILE):
                inner = inner_start + tile
                inside = (inner < WIDTH)[:, None] & (column < WIDTH)
                inner_mask = has_previous & (inner < WIDTH)[None, :]
                for gate in tl.static_range(3):
                    left = tl.load(d_product + gate * WIDTH + inner[None, :], inner_mask, 0.0)
                    transposed = weight + (gate * WIDTH + column) * WIDTH + inner[:, None]
                    right = tl.load(transposed, inside, 0.0)
                    d_previous = tl.dot(left, right, d_previous, PRECISION)
            tl.store(carried + column, d_previous, mask)
        tl.debug_barrier()
        step -= 1
