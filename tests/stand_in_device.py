"""A device that computes on the CPU, enforces CUDA's placement rules and records each operation.

Registering it changes torch for the whole process, so test_devices.py runs this file as a script.
It prints a JSON report on the training steps of each learner and preset.
"""

import json
import sys
import traceback
from collections import defaultdict
from itertools import product

import extracted
import torch
from in_memory import CPU, measure_device_difference, train_learner
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from learners import devices
from learners.nn import gru, gru_triton, optimizers
from learners.trainer import Trainer

_setup_privateuseone_for_python_backend("standin")
DEVICE = torch.device("standin", 0)
aten = torch.ops.aten
COPIES = {aten._to_copy, aten.copy_}
INDEXING = {aten.index, aten.index_put, aten.index_put_}
READING = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten._unique2}
QUICK_SETTINGS = {
    "camel": {"dimension": 8, "tokens": 4, "batch_size": 8},
    "dien": {"dimension": 4, "history": 4},
    "structrl": {"autoencoder_epochs": 1},
}
MAX_STEPS = 8
"""Of each trainer. Its later steps are skipped."""
synchronizations = set()
operations = []


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, cpu_tensor):
        wrapper = torch.Tensor._make_wrapper_subclass(
            cls,
            cpu_tensor.shape,
            cpu_tensor.stride(),
            cpu_tensor.storage_offset(),
            dtype=cpu_tensor.dtype,
            device=DEVICE,
        )
        wrapper.cpu_tensor = cpu_tensor
        return wrapper

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return run_operation(operation, args, kwargs or {})


class PlacementMode(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return run_operation(operation, args, kwargs or {})


def run_operation(operation, args, kwargs):
    leaves = tree_leaves((args, kwargs))
    tensors = [t for t in leaves if isinstance(t, torch.Tensor)]
    reads, kind = any(isinstance(t, DeviceTensor) for t in tensors), operation.overloadpacket
    writes = kwargs["device"].type == DEVICE.type if kwargs.get("device") else reads
    if not reads and not writes:
        return operation(*args, **kwargs)
    operations.append((operation, *(getattr(leaf, "shape", leaf) for leaf in leaves)))
    local = [t for t in tensors if not isinstance(t, DeviceTensor) and t.dim()]
    if (
        local
        and kind not in COPIES
        and not (kind in INDEXING and isinstance(args[0], DeviceTensor))
    ):
        raise RuntimeError(f"{operation} was given tensors on two devices")
    masks = kind in INDEXING and any(t.dtype == torch.bool for t in tensors[1:])
    sizes = operation is aten.repeat_interleave.Tensor and not kwargs.get("output_size")
    if kind in READING or masks or sizes or not writes or local:
        frames = [frame for frame in traceback.extract_stack() if "/learners/" in frame.filename]
        synchronizations.add(f"{frames[-1].name}:{frames[-1].lineno}" if frames else "backward")
    cpu_args, cpu_kwargs = tree_map_only(DeviceTensor, lambda t: t.cpu_tensor, (args, kwargs))
    result = operation(*cpu_args, **cpu_kwargs | ({"device": CPU} if kwargs.get("device") else {}))
    if not writes or result is None:
        return result
    if operation._schema.is_mutable and result is cpu_args[0] and result.shape == args[0].shape:
        return args[0]
    return return_and_correct_aliasing(
        operation, args, kwargs, tree_map_only(torch.Tensor, DeviceTensor, result)
    )


class EmptyKernel:
    """Stands in for a Triton kernel, which allocates nothing and never synchronizes."""

    def __getitem__(self, grid):
        return lambda *args, **kwargs: operations.append(grid)


class StepRecorder:
    """Compares the operations of steps that one CUDA graph would replay."""

    def __init__(self):
        self.traces = defaultdict(list)
        self.step_counts = defaultdict(int)
        self.synchronizations = set()

    def record_step(self, trainer, inputs):
        self.step_counts[trainer] += 1
        if self.step_counts[trainer] > MAX_STEPS:
            return torch.zeros_like(self.loss)
        synchronizations.clear()
        operations.clear()
        reference_gru, gru.run_packed_gru = gru.run_packed_gru, gru_triton.run_triton_gru
        self.loss = TAKE_STEP(trainer, inputs)
        gru.run_packed_gru = reference_gru
        self.synchronizations |= synchronizations
        rates = [group["lr"] for o in trainer._optimizers for group in o.param_groups]
        shapes = [getattr(leaf, "shape", leaf) for leaf in devices.iterate_leaves(inputs)]
        self.traces[trainer, *rates, *shapes].append(hash(tuple(operations)))
        return self.loss

    def build_report(self):
        # The first step also creates the optimizers' state.
        traces = [steps[1:] for steps in self.traces.values()]
        return {
            "compared_steps": sum(len(steps) for steps in traces if len(steps) > 1),
            "most_distinct_traces": max(len(set(steps)) for steps in traces),
            "synchronizations": sorted(self.synchronizations),
        }


def main(names):
    for name, preset in product(names or extracted.SETTINGS, ("default", "paper")):
        settings = extracted.SETTINGS[name] | QUICK_SETTINGS.get(name, {}) | {"epochs": 1}
        tables = extracted.generate_tables(name, 0.2)
        # One preset takes the path of large tables.
        optimizers.MAX_DENSE_ROWS = 30 if preset == "default" else 10**6
        recorder = StepRecorder()
        Trainer._take_step = lambda *args, recorder=recorder: recorder.record_step(*args)
        with PlacementMode():
            model = train_learner(
                name, tables, preset, device=DEVICE, final_refit=False, **settings
            ).model
            difference = float(measure_device_difference(model, tables, CPU))
        report = {"learner": name, "device_difference": difference, **recorder.build_report()}
        print(json.dumps(report), flush=True)


if __name__ == "__main__":
    TAKE_STEP = Trainer._take_step
    gru_triton._run_forward = gru_triton._run_backward = EmptyKernel()
    # A DeviceTensor cannot be sparse, so tables get the same gradient as a dense one's rows.
    embedding = functional.embedding
    functional.embedding = lambda rows, table, *_, **__: embedding(rows, table)
    DeviceTensor._indices = lambda dense: torch.arange(len(dense), device=DEVICE)[None]
    DeviceTensor._values = lambda dense: dense
    main(sys.argv[1:])
