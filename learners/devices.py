"""Select the device that PyTorch works on, and copy data to it."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from learners import LearnerError, ranks

DATA_MEMORY_FRACTION = 0.5
"""The fraction of free GPU memory that a data set may take. Steps need the rest."""


def select_device(name: str) -> torch.device:
    """Return the device for auto, cpu or cuda. Under `torchrun`, each rank has its own GPU."""
    if name not in ("auto", "cpu", "cuda"):
        raise LearnerError(f"There is no device {name!r}: choose from auto, cpu, cuda.")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise LearnerError("PyTorch finds no CUDA device here: use --device cpu.")
    if ranks.get_world_size() > 1:
        if ranks.get_local_rank() >= torch.cuda.device_count():
            raise LearnerError("This machine has more ranks than GPUs: lower --nproc-per-node.")
        torch.cuda.set_device(ranks.get_local_rank())
    return torch.device("cuda", torch.cuda.current_device())


def uses_fixed_shapes(device: torch.device) -> bool:
    """Return whether training batches are padded for `device`. A CPU gains nothing by padding."""
    return device.type != "cpu"


def copy_to_device(values: NDArray[Any], device: torch.device) -> Tensor:
    """Return `values` as a tensor on `device`, without synchronizing. A CPU shares the memory."""
    tensor = torch.as_tensor(values)
    if device.type == "cuda":
        tensor = tensor.contiguous().pin_memory()
    return tensor.to(device, non_blocking=True)


def iterate_leaves(tree: Any) -> Iterator[Any]:
    """Yield the values of nested tuples in order."""
    if isinstance(tree, tuple):
        for child in tree:
            yield from iterate_leaves(child)
    else:
        yield tree


def map_tensors[T](function: Callable[[Tensor], Tensor], tree: T) -> T:
    """Return nested tuples or named tuples with `function` applied to each tensor."""
    if isinstance(tree, Tensor):
        return function(tree)  # type: ignore[return-value]
    if isinstance(tree, tuple):
        construct: Any = getattr(tree, "_make", tuple)
        return construct(map_tensors(function, child) for child in tree)
    return tree


def move_tensors[T](tree: T, device: torch.device) -> T:
    """Return nested tuples with each tensor on `device`."""
    return map_tensors(lambda tensor: tensor.to(device, non_blocking=tensor.is_cpu), tree)


def store_dataset[T](dataset: T, device: torch.device) -> tuple[T, torch.device]:
    """Move nested tuples of tensors to `device` if they fit, and return them with their device.

    A data set that does not fit stays in host memory, from where its batches are streamed.
    """
    size = sum(leaf.nbytes for leaf in iterate_leaves(dataset) if isinstance(leaf, Tensor))
    if size > DATA_MEMORY_FRACTION * get_free_memory(device):
        return dataset, torch.device("cpu")
    return move_tensors(dataset, device), device


def get_free_memory(device: torch.device) -> float:
    """Return the bytes that PyTorch can still allocate on a GPU, or infinity for another device."""
    if device.type != "cuda":
        return float("inf")
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached
