"""Write arrays as safetensors, without a second copy of them in memory."""

import errno
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray


def save_arrays(arrays: Mapping[str, NDArray[Any]], path: Path) -> None:
    try:
        safetensors.numpy.save_file({k: np.asarray(v, order="C") for k, v in arrays.items()}, path)
    except safetensors.SafetensorError as error:  # safetensors reports a full disk this way.
        raise OSError(errno.EIO, str(error), str(path)) from error
