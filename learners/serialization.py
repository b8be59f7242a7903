"""Convert modules and matrices to and from a model's State, and nested values to and from files."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from scipy import sparse

from learners.arrays import State
from learners.numbers import save_arrays

_STORED_NAMES = {"idf": "rarity"}
"""Fields whose key in format 1 of a run is not their name."""


def select_prefix(state: State, prefix: str) -> State:
    """Return the entries of `state` whose key begins with `prefix` and a dot, without those."""
    return {k.removeprefix(f"{prefix}."): v for k, v in state.items() if k.startswith(f"{prefix}.")}


def dump_module(module: torch.nn.Module, prefix: str) -> State:
    return {f"{prefix}.{k}": v.cpu().numpy().copy() for k, v in module.state_dict().items()}


def load_module(module: torch.nn.Module, state: State, prefix: str) -> None:
    """Load the weights of `module`, and put it in evaluation mode."""
    module.load_state_dict(
        {k: torch.from_numpy(v) for k, v in select_prefix(state, prefix).items()}
    )
    module.eval()


def dump_fields(instance: Any, prefix: str) -> State:
    """Return the fields of a dataclass that holds only arrays."""
    names = instance.__dataclass_fields__
    return {f"{prefix}.{_STORED_NAMES.get(name, name)}": getattr(instance, name) for name in names}


def load_fields[T](dataclass_type: type[T], state: State, prefix: str) -> T:
    names = dataclass_type.__dataclass_fields__  # type: ignore[attr-defined]
    return dataclass_type(*(state[f"{prefix}.{_STORED_NAMES.get(name, name)}"] for name in names))


def dump_matrix(matrix: sparse.csr_array, prefix: str) -> State:
    names = ("data", "indices", "indptr", "shape")
    return {f"{prefix}.{name}": np.asarray(getattr(matrix, name)) for name in names}


def load_matrix(state: State, prefix: str) -> sparse.csr_array:
    arrays = tuple(state[f"{prefix}.{name}"] for name in ("data", "indices", "indptr"))
    return sparse.csr_array(arrays, tuple(state[f"{prefix}.shape"]))


def write_nested(path: Path, content: dict[str, Any]) -> None:
    """Write nested values atomically as safetensors: their arrays, and one more of JSON bytes."""
    arrays: dict[str, Any] = {}

    def encode_value(value: Any) -> Any:
        if isinstance(value, dict):
            return {"pairs": [[key, encode_value(child)] for key, child in value.items()]}
        if isinstance(value, list | tuple):
            return [encode_value(child) for child in value]
        if isinstance(value, np.ndarray) and value.dtype == object:
            return {"objects": value.tolist()}
        if isinstance(value, np.ndarray | torch.Tensor):
            name = str(len(arrays))
            arrays[name] = value.cpu().numpy() if isinstance(value, torch.Tensor) else value
            return {"array" if isinstance(value, np.ndarray) else "tensor": name}
        return value

    outline = np.frombuffer(json.dumps(encode_value(content)).encode(), np.uint8)
    save_arrays({**arrays, "outline": outline}, path.with_suffix(".draft"))
    path.with_suffix(".draft").replace(path)


def read_nested(path: Path) -> dict[str, Any]:
    """Return what `write_nested` wrote, with lists for tuples and with tensors on the CPU."""
    arrays = safetensors.numpy.load_file(path)

    def decode_value(tagged: dict[str, Any]) -> Any:
        ((tag, value),) = tagged.items()
        if tag in ("pairs", "objects"):
            return dict(value) if tag == "pairs" else np.array(value, object)
        return arrays[value] if tag == "array" else torch.tensor(arrays[value])

    return json.loads(arrays["outline"].tobytes(), object_hook=decode_value)
