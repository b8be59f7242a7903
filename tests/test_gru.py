"""The reference GRU against the equations, one row and one step at a time."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from learners.nn.gru import run_gru
from learners.nn.ragged import pack_segments


def compute_states(inputs, weight, attention, kind):
    """Return the zero state, then the state after each of `inputs`."""
    states = [weight.new_zeros(weight.shape[1])]
    for (x_r, x_u, x_c), a in zip(inputs, attention, strict=True):
        h = states[-1]
        r = torch.sigmoid(x_r + h @ weight[0])
        u = torch.sigmoid(x_u + h @ weight[1])
        c = torch.tanh(x_c + r * (h @ weight[2]))
        z = {"gru": u, "augru": a * u, "agru": a}[kind]
        states.append((1 - z) * h + z * c)
    return torch.stack(states)


@pytest.mark.parametrize("kind", ["gru", "augru", "agru"])
@given(st.lists(st.integers(0, 6), min_size=1, max_size=5).filter(any), st.integers(0, 3))
def test_values_and_gradients_match_the_equations(kind, lengths, padding):
    torch.manual_seed(sum(lengths))
    cell_count = sum(lengths) + padding
    cells = pack_segments(torch.tensor(lengths), cell_count)
    shapes = (4, 3, 3), (3, 3, 3), (cell_count, 2)
    leaves = [torch.rand(shape, dtype=torch.double, requires_grad=True) for shape in shapes]
    inputs, weight, attention = leaves
    sources = torch.randint(4, (cell_count,))
    rows = [
        [compute_states(inputs[sources[row]], weight, a, kind) for a in attention[row].T]
        for row in torch.arange(sum(lengths)).split(lengths)
    ]
    if kind == "gru":
        actual = run_gru(inputs, weight, cells, sources=sources)
        expected = torch.cat([*(row[0][1:] for row in rows), weight.new_zeros(padding, 3)])
    else:
        gated = kind == "augru"
        actual = run_gru(inputs, weight, cells, sources=sources, attention=attention, gated=gated)
        expected = torch.stack([torch.stack(row)[:, -1] for row in rows])
    torch.testing.assert_close(actual, expected)
    d_output = torch.randn_like(actual)
    torch.testing.assert_close(
        torch.autograd.grad(actual, leaves, d_output, materialize_grads=True),
        torch.autograd.grad(expected, leaves, d_output, materialize_grads=True),
    )


def test_attention_0_skips_a_step_and_attention_1_is_a_plain_step():
    inputs, weight = torch.randn(3, 3, 4), torch.randn(3, 4, 4)
    attention = torch.tensor([[1.0], [0.0], [1.0]])
    actual = run_gru(inputs, weight, pack_segments(torch.tensor([3])), attention=attention)
    expected = run_gru(inputs[[0, 2]], weight, pack_segments(torch.tensor([2])))
    torch.testing.assert_close(actual[0, 0], expected[-1])
