"""Write files and directories atomically, with their format version."""

import json
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from learners.numbers import save_arrays
from walklore.errors import WalkloreError


def generate_name(prefix: str) -> str:
    return f"{prefix}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


@contextmanager
def create_atomic_directory(directory: Path) -> Iterator[Path]:
    """Yield a temporary directory, which is renamed to `directory` if no error is raised."""
    if directory.exists() and any(directory.iterdir()):
        raise WalkloreError(f"{directory} is not empty: name a new directory.")
    draft = directory.with_name(f".{directory.name}-{secrets.token_hex(4)}.draft")
    draft.mkdir(mode=0o700, parents=True)
    try:
        yield draft
        draft.replace(directory)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_record(path: Path, version: int, record: Mapping[str, Any]) -> None:
    draft = path.with_name(f".{path.name}-{secrets.token_hex(4)}.draft")
    draft.write_text(json.dumps({"format": version, **record}, indent=2) + "\n")
    draft.replace(path)


def read_record(path: Path, version: int) -> dict[str, Any]:
    with detect_corruption(path):
        record = json.loads(path.read_text())
        if record["format"] > version:
            raise WalkloreError(
                f"{path} has format {record['format']}, from a later walklore: upgrade to open it."
            )
    return record


def write_arrays(stem: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Write numeric arrays as safetensors, and arrays of keys or words as JSON beside it."""
    numbers = {k: v for k, v in arrays.items() if v.dtype != object}
    save_arrays(numbers, stem.with_suffix(".safetensors"))
    objects = {k: v.tolist() for k, v in arrays.items() if k not in numbers}
    stem.with_suffix(".json").write_text(json.dumps(objects))


def read_arrays(stem: Path) -> dict[str, NDArray[Any]]:
    with detect_corruption(stem.parent):
        objects = json.loads(stem.with_suffix(".json").read_text())
        numbers = safetensors.numpy.load_file(stem.with_suffix(".safetensors"))
    return numbers | {key: np.array(values, dtype=object) for key, values in objects.items()}


@contextmanager
def detect_corruption(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise WalkloreError(f"{path} is damaged: restore it, or make it again.") from error
