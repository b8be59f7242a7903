"""The first-step check and the fallback, on a CPU. test_cuda.py runs them with real graphs."""

from contextlib import nullcontext

import pytest
import torch

from learners import trainer
from learners.nn import cuda_graph
from learners.nn.optimizers import RowAdagrad, step_optimizers

CPU = torch.device("cpu")


class RepeatingRecorder:
    """Replays by calling the step again, on the input buffers."""

    is_replaying = False

    def __init__(self, device):
        self.use_stream = nullcontext

    def record_graph(self, function):
        output = torch.zeros(())

        def replay_step():
            RepeatingRecorder.is_replaying = True
            try:
                output.copy_(function())
            finally:
                RepeatingRecorder.is_replaying = False

        return replay_step, output


def train_network(inject_fault):
    """Return the mean loss and the weights after batches of two sizes."""
    torch.manual_seed(0)
    table = torch.nn.Embedding(20, 4, sparse=True)
    head = torch.nn.Sequential(torch.nn.BatchNorm1d(4), torch.nn.Dropout(), torch.nn.Linear(4, 1))
    network = torch.nn.Sequential(table, head)
    optimizers = [torch.optim.Adam(head.parameters(), 0.1), RowAdagrad(table.parameters(), 0.1)]

    def run_step(rows):
        loss = (network(rows) - 1).square().mean()
        loss = inject_fault(loss) if RepeatingRecorder.is_replaying else loss
        return step_optimizers(loss, *optimizers)

    requests = [(torch.randperm(20)[:size],) for size in (8, 8, 5, 8, 5)]
    loss = trainer.Trainer(network, optimizers, torch.clone, run_step, CPU).run_epoch(requests)
    return loss, network.state_dict()


def raise_launch_error(loss):
    raise RuntimeError("out of shared memory")


@pytest.mark.parametrize(
    ("inject_fault", "cause"),
    [
        (lambda loss: loss, None),
        (raise_launch_error, "RuntimeError: out of shared memory"),
        (lambda loss: loss + 1, "the loss has a relative error"),
        (lambda loss: 2 * loss - loss.detach(), "the gradient of 0.weight has a relative error"),
        (lambda loss: loss * torch.nan, "the loss has a relative error of nan"),
    ],
)
def test_checking_the_first_step_changes_no_result(inject_fault, cause, monkeypatch, caplog):
    expected = train_network(None)
    monkeypatch.setattr(trainer, "supports_graphs", lambda device: True)
    monkeypatch.setattr(cuda_graph, "GraphRecorder", RepeatingRecorder)
    torch.testing.assert_close(train_network(inject_fault), expected, rtol=0, atol=0)
    assert [cause in message for message in caplog.messages] == ([True] if cause else [])
