"""Save a fit between epochs, and resume it with the result that it would have had."""

import copy
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError

from learners.serialization import read_nested, write_nested

FORMAT = 2
"""Raised when the saved state of a loop changes. A fit does not resume from another format."""
MAX_OVERHEAD = 0.05
"""The fraction of time that saving may take. Epochs much shorter than a save are not all saved."""


class Checkpoint:
    """The state of a fit's loops. Without a `path`, nothing is read or written."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._next_save_time = 0.0
        self.saved = _read_checkpoint(path) if path and path.exists() else {}
        self._pending_loops: dict[str, Any] = self.saved.pop("loops", {})
        self._finished_loops: dict[str, Any] = {}
        self._running_loops: dict[str, tuple[int, tuple[Any, ...]]] = {}

    def iterate_epochs(self, loop: str, epoch_count: int, *stateful: Any) -> Iterator[int]:
        """Yield the remaining epochs of `loop`, after restoring the objects that it changes.

        `stateful` are modules, optimizers, schedulers and NumPy generators.
        """
        first_epoch, states = self._pending_loops.pop(loop, (0, None))
        if states:
            _load_states(stateful, states)
        for epoch in range(first_epoch, epoch_count):
            self._running_loops = {loop: (epoch + 1, stateful)}
            yield epoch
        self._running_loops = {}
        if self._path:
            self._finished_loops[loop] = epoch_count, copy.deepcopy(_get_states(stateful))

    def copy_read_only(self) -> "Checkpoint":
        """Return a checkpoint that resumes the same loops, and writes nothing."""
        duplicate = Checkpoint()
        duplicate._pending_loops = dict(self._pending_loops)
        return duplicate

    def has_pending_loops(self) -> bool:
        """Return whether the fit is still repeating the work that precedes a saved loop."""
        return bool(self._pending_loops)

    def save_progress(self, **values: Any) -> None:
        """Save the loops' state and `values`, unless that would exceed MAX_OVERHEAD."""
        if self._path and (start := time.monotonic()) >= self._next_save_time:
            running = {k: (n, _get_states(s)) for k, (n, s) in self._running_loops.items()}
            self.save_result(loops=self._finished_loops | running, **values)
            self._next_save_time = start + (time.monotonic() - start) / MAX_OVERHEAD

    def save_result(self, **values: Any) -> None:
        """Replace the file's content with `values`."""
        if self._path:
            write_nested(self._path, values | {"format": FORMAT})


def _read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        content = read_nested(path)
    except SafetensorError:  # A power failure can truncate the file. The fit then starts again.
        return {}
    return content if content.pop("format", None) == FORMAT else {}


def _get_states(stateful: tuple[Any, ...]) -> list[Any]:
    cuda_states = [torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else []
    states = [
        item.bit_generator.state if isinstance(item, np.random.Generator) else item.state_dict()
        for item in stateful
    ]
    return [[torch.get_rng_state(), *cuda_states], *states]


def _load_states(stateful: tuple[Any, ...], states: list[Any]) -> None:
    torch.set_rng_state(states[0][0])
    for state in states[0][1:]:
        torch.cuda.set_rng_state(state)
    for item, state in zip(stateful, states[1:], strict=True):
        if isinstance(item, np.random.Generator):
            item.bit_generator.state = state
        else:
            item.load_state_dict(state)
