"""The fast path on a real GPU. These tests need no database:

PYTHONPATH=. pytest --noconftest tests/test_cuda.py tests/test_triton_gru.py
"""

from contextlib import suppress

import extracted
import pytest
import torch
from in_memory import (
    CPU,
    build_config,
    create_model,
    create_task,
    ignore_progress,
    measure_device_difference,
)

from learners import checkpoint, devices, trainer, training
from learners.nn.optimizers import step_optimizers

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")
CUDA = torch.device("cuda", 0)
SETTINGS = {"camel": {"ranker": False, "batch_size": 64}, "structrl": {"autoencoder_epochs": 3}}


@pytest.fixture(name="replays")
def record_replays(monkeypatch):
    """Return a list that grows with each replay of a CUDA graph."""
    calls, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda g: calls.append(replay(g)))
    return calls


def fit_on_gpu(name, preset="default", checkpoint_path=None, progress=ignore_progress, **settings):
    """Return the model, its tables and the loss of each training epoch."""
    settings |= extracted.SETTINGS[name] | SETTINGS.get(name, {})
    config = build_config(name, preset, epochs=3, **settings)
    tables = extracted.generate_tables(name, 0.5)
    model = create_model(name, config, CUDA)
    data = create_task(name, tables, config).validation_fold.training_data
    curve = training.fit_model(model, data, "", progress, checkpoint_path=checkpoint_path)
    return model, tables, [epoch["loss"] for epoch in curve if epoch["phase"] == "training"]


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("name", extracted.SETTINGS)
def test_graphs_train_as_eager_steps_do(name, preset, replays, caplog, monkeypatch):
    model, tables, actual = fit_on_gpu(name, preset)
    assert replays and not caplog.records
    assert measure_device_difference(model, tables, CPU) < 1e-3
    monkeypatch.setattr(trainer, "supports_graphs", lambda device: False)
    assert actual == pytest.approx(fit_on_gpu(name, preset)[2], rel=0.03)


@pytest.mark.parametrize("settings", [{"gru": "agru"}, {"gru": "aigru"}, {"auxiliary": "none"}])
def test_dien_variants_are_captured(settings, replays, caplog):
    losses = fit_on_gpu("dien", **settings)[2]
    assert replays and not caplog.records and losses[-1] < losses[0]


@pytest.mark.parametrize("name", ["camel", "dien"])
def test_row_updates_are_captured(name, replays, caplog, monkeypatch):
    monkeypatch.setattr("learners.nn.optimizers.MAX_DENSE_ROWS", 0)
    actual = fit_on_gpu(name)[2]
    assert replays and not caplog.records
    monkeypatch.setattr(trainer, "supports_graphs", lambda device: False)
    assert actual == pytest.approx(fit_on_gpu(name)[2], rel=0.03)


@pytest.mark.parametrize("name", ["camel", "derek", "dien", "structrl"])
def test_data_that_does_not_fit_is_streamed(name, replays, caplog, monkeypatch):
    expected = fit_on_gpu(name)[2]
    replays.clear()
    monkeypatch.setattr(devices, "get_free_memory", lambda device: 0)
    model, tables, actual = fit_on_gpu(name)
    assert replays and not caplog.records
    assert actual == pytest.approx(expected, rel=0.1)
    assert measure_device_difference(model, tables, CPU) < 1e-3


@pytest.mark.parametrize("name", extracted.SETTINGS)
def test_an_interrupted_fit_resumes(name, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(checkpoint, "MAX_OVERHEAD", float("inf"))
    path, labels = tmp_path / "fit.safetensors", []

    def interrupt_fit(label, done, total):
        labels.append(label)
        if done == 1 and "resumed" not in label:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        fit_on_gpu(name, checkpoint_path=path, progress=interrupt_fit)
    actual = fit_on_gpu(name, checkpoint_path=path, progress=interrupt_fit)[2]
    assert "resumed" in labels[-1] and not caplog.records
    assert actual == pytest.approx(fit_on_gpu(name)[2], rel=0.03)


@pytest.mark.parametrize(
    ("inject_fault", "cause"),
    [
        (lambda loss: loss * loss.item(), "synchronizing"),
        (lambda loss: torch.cuda.synchronize() or loss, "capture"),
        (lambda loss: 2 * loss, "relative error"),
    ],
)
def test_a_faulty_capture_falls_back_to_eager_steps(inject_fault, cause, caplog, monkeypatch):
    def train_network():
        torch.manual_seed(0)
        network = torch.nn.Linear(4, 1).to(CUDA)
        optimizer = torch.optim.Adam(network.parameters(), 0.1, fused=True)

        def run_step(x):
            loss = network(x + torch.rand_like(x)).square().mean()
            is_capturing = torch.cuda.is_current_stream_capturing()
            return step_optimizers(inject_fault(loss) if is_capturing else loss, optimizer)

        batches = torch.randn(5, 8, 4, device=CUDA)
        trainer.Trainer(network, [optimizer], lambda x: x, run_step, CUDA).run_epoch(zip(batches))
        return network.weight

    actual = train_network()
    assert len(caplog.records) == 1 and cause in caplog.text
    monkeypatch.setattr(trainer, "supports_graphs", lambda device: False)
    torch.testing.assert_close(actual, train_network())
