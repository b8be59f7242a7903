"""The Triton kernels against the reference GRU: on a GPU, or else with TRITON_INTERPRET=1."""

import pytest
import torch

from learners.nn import gru
from learners.nn.gru_packed import run_packed_gru
from learners.nn.ragged import pack_segments

gru_triton = pytest.importorskip("learners.nn.gru_triton")
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def assert_close(actual, expected, tolerance):
    assert (actual.double() - expected).norm() <= tolerance * expected.norm()


@pytest.mark.parametrize("kind", ["gru", "augru", "agru"])
@pytest.mark.parametrize("width", [4, 36, 64, 130])
def test_triton_values_and_gradients_match_the_reference(kind, width):
    torch.manual_seed(width)
    # Several programs, empty rows and padding. Long rows would expose a race on a GPU.
    lengths = torch.randint(60 if DEVICE.type == "cuda" else 5, (19,), device=DEVICE)
    lengths[[0, -1]] = 0
    cells = pack_segments(lengths, int(lengths.sum()) + 7)
    shape = len(cells.rows), 1 if kind == "gru" else 3
    sources = torch.randint(25, shape, device=DEVICE)
    values = [torch.randn(25, 3, width), torch.randn(3, width, width) / width**0.5]
    values += [] if kind == "gru" else [torch.rand(shape)]

    def run_function(function, dtype):
        leaves = [value.to(DEVICE, dtype, copy=True).requires_grad_() for value in values]
        attention = None if kind == "gru" else leaves[2]
        arguments = leaves[0], leaves[1], cells, sources, attention, kind != "agru"
        states = function(*arguments)
        with torch.no_grad():
            predicted_states = function(*arguments)
        return predicted_states, states, *torch.autograd.grad(states.cos().sum(), leaves)

    actual = run_function(gru_triton.run_triton_gru, torch.float32)
    expected = run_function(run_packed_gru, torch.float64)
    assert_close(actual[0], expected[0], 1e-5)
    for pair in zip(actual[1:], expected[1:], strict=True):
        assert_close(*pair, 1e-2 if DEVICE.type == "cuda" else 1e-5)  # A GPU trains in TF32.


def raise_compile_error(*arguments):
    raise RuntimeError("no C compiler")


def compute_wrong_states(*arguments):
    return 1.1 * run_packed_gru(*arguments)


@pytest.mark.parametrize(
    ("function", "cause"),
    [(raise_compile_error, "no C compiler"), (compute_wrong_states, "relative error is")],
)
def test_faulty_triton_kernels_are_replaced_with_a_warning(function, cause, monkeypatch, caplog):
    select_function = gru.select_gpu_function.__wrapped__
    assert select_function(DEVICE, 4, True, True, True) is gru_triton.run_triton_gru
    monkeypatch.setattr(gru_triton, "run_triton_gru", function)
    assert select_function(DEVICE, 4, True, True, True) is run_packed_gru
    assert cause in caplog.text
