"""The reference GRU: a PyTorch loop over time steps, with its backward pass written out.

Sequences are sorted longest first, so each step works on the active ones alone. Autograd would
keep a dozen tensors per step and copy into each slice; this keeps six and works in place.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from learners.nn.ragged import Segments, gather_rows, pack_segments

_tanh_backward = torch.ops.aten.tanh_backward.default


class _Schedule(NamedTuple):
    """A sequence is a row with one candidate. A state's index is cell × candidates + candidate."""

    sequences: Tensor
    """The sequences that are not empty, longest first."""
    active_counts: list[int]
    """The number of sequences at each step."""
    state_indices: Tensor
    """Those of the first step, then those of the second, and so on."""
    sequence_count: int


def run_packed_gru(
    inputs: Tensor,
    weight: Tensor,
    cells: Segments,
    sources: Tensor,
    attention: Tensor | None,
    gated: bool,
) -> Tensor:
    """See `run_gru`. `sources` is cells × candidates."""
    candidate_count = sources.shape[1]
    schedule = _build_schedule(cells, candidate_count)
    if attention is not None:
        attention = gather_rows(attention.reshape(-1, 1), schedule.state_indices)
    states = _PackedGru.apply(
        inputs, weight, attention, sources.flatten(), schedule, gated, torch.is_grad_enabled()
    )
    return states if attention is None else states.unflatten(0, (-1, candidate_count))


def _build_schedule(cells: Segments, candidate_count: int) -> _Schedule:
    order = cells.lengths.argsort(descending=True, stable=True)
    histogram = cells.lengths.bincount(minlength=2)
    active_counts = (len(order) - histogram.cumsum(0)[:-1]) * candidate_count
    candidates = torch.arange(candidate_count, device=order.device)
    sequences = (order[:, None] * candidate_count + candidates).flatten()
    first_states = (cells.starts[order, None] * candidate_count + candidates).flatten()
    steps = pack_segments(active_counts)
    state_indices = gather_rows(first_states, steps.offsets) + steps.rows * candidate_count
    counts = active_counts.tolist()
    return _Schedule(sequences[: counts[0]], counts, state_indices[: sum(counts)], len(sequences))


class _PackedGru(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        inputs: Tensor,
        weight: Tensor,
        attention: Tensor | None,
        sources: Tensor,
        schedule: _Schedule,
        gated: bool,
        training: bool,
    ) -> Tensor:
        counts = schedule.active_counts
        width = inputs.shape[2]
        # tanh(x) = 2σ(2x) − 1, and torch's sigmoid is several times as fast as its tanh.
        x_r, x_u, x_c = inputs[:, 0].contiguous(), inputs[:, 1].contiguous(), 2 * inputs[:, 2]
        u_r, u_u, u_c = weight[0], weight[1], 2 * weight[2]
        minus_one = inputs.new_full((), -1)
        h = inputs.new_zeros(counts[0], width)
        output_count = len(sources) if attention is None else schedule.sequence_count
        output = inputs.new_zeros(output_count, width)
        steps = []
        last_states = []
        for next_count, state_indices, source, a in zip(
            [*counts[1:], 0],
            schedule.state_indices.split(counts),
            gather_rows(sources, schedule.state_indices).split(counts),
            [None] * len(counts) if attention is None else attention.split(counts),
            strict=True,
        ):
            previous = h[: len(source)]
            r = x_r.index_select(0, source).addmm_(previous, u_r).sigmoid_()
            u = x_u.index_select(0, source).addmm_(previous, u_u).sigmoid_() if gated else None
            g = previous.mm(u_c)
            c = minus_one.add(x_c.index_select(0, source).addcmul_(r, g).sigmoid_(), alpha=2)
            z = u if a is None else a if u is None else a * u
            assert z is not None
            h = previous.lerp(c, z)
            if attention is None:
                output.index_copy_(0, state_indices, h)
            else:
                last_states.append(h[next_count:])
            if training:
                steps.append((previous, r, u, g, c, z, a, source, state_indices))
        if attention is not None:
            output.index_copy_(0, schedule.sequences, torch.cat(last_states[::-1]))
        ctx.steps = steps
        ctx.sequences = schedule.sequences
        ctx.input_count = len(inputs)
        ctx.attended = attention is not None
        ctx.save_for_backward(weight)
        return output

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        (weight,) = ctx.saved_tensors
        width = weight.shape[1]
        d_output = d_output.contiguous()
        d_inputs = d_output.new_zeros(3, ctx.input_count, width)
        d_weight = torch.zeros_like(weight)
        dx_r, dx_u, dx_c = d_inputs
        du_r, du_u, du_c = d_weight
        transposed_r, transposed_u, transposed_c = weight.mT.contiguous()
        if ctx.attended:
            d_states = d_output.index_select(0, ctx.sequences)
        else:
            d_states = d_output.new_zeros(len(ctx.sequences), width)
        d_attention = []
        for previous, r, u, g, c, z, a, source, state_indices in reversed(ctx.steps):
            d_h = d_states[: len(source)]
            if not ctx.attended:
                d_h.add_(d_output.index_select(0, state_indices))
            d_z = (c - previous).mul_(d_h)
            d_c = d_h * z
            d_h.sub_(d_c)
            previous = previous.T
            if u is None:
                d_attention.append(d_z.sum(1, keepdim=True))
            else:
                # z = a u, so ∂z/∂(u's input) = z (1 − u), and ∂z/∂a = u.
                if a is not None:
                    d_attention.append(d_z.mul_(u).sum(1, keepdim=True))
                d_u = d_z.mul_(z if a is None else a)
                d_u.addcmul_(d_u, u, value=-1)
                d_h.addmm_(d_u, transposed_u)
                du_u.addmm_(previous, d_u)
                dx_u.index_add_(0, source, d_u)
            d_c = _tanh_backward(d_c, c)
            dx_c.index_add_(0, source, d_c)
            d_g = d_c.mul_(r)
            d_r = (d_g * g).mul_(0.5)  # g was doubled.
            d_r.addcmul_(d_r, r, value=-1)
            d_h.addmm_(d_g, transposed_c).addmm_(d_r, transposed_r)
            du_c.addmm_(previous, d_g)
            du_r.addmm_(previous, d_r)
            dx_r.index_add_(0, source, d_r)
        d_scales = torch.cat(d_attention[::-1]) if ctx.attended else None
        return d_inputs.transpose(0, 1), d_weight, d_scales, None, None, None, None
