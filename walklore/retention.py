"""Limit the size of a home: checkpoint directories, and pruning of runs and snapshots."""

import hashlib
import shutil
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from walklore import runs
from walklore.errors import WalkloreError

KEPT_RUN_COUNT = 5
KEPT_SNAPSHOT_COUNT = 3
DRAFT_EXPIRY_SECONDS = 86_400
"""A draft this old belongs to no running command."""


@contextmanager
def lock_checkpoint_directory(
    parent: Path, model: str, arguments: object, tables: Mapping[str, pd.DataFrame]
) -> Iterator[Path]:
    """Yield a directory for these `arguments` and `tables`. It is kept after an interruption."""
    digest = hashlib.sha256(repr((version("walklore"), arguments)).encode())
    for table in tables.values():
        digest.update(table.to_parquet(index=False, compression=None))
    directory = parent / f"{model}-{digest.hexdigest()[:16]}"
    for other in parent.glob(f"{model}-*/"):
        with suppress(Timeout), FileLock(other / "lock", timeout=0):
            if other != directory:
                shutil.rmtree(other)
    try:
        with FileLock(directory / "lock", timeout=0):
            yield directory
            shutil.rmtree(directory)
    except Timeout:
        raise WalkloreError(f"The same {model} is being trained already: wait for it.") from None


def prune_runs(directory: Path, model: str, published: Collection[str | None]) -> None:
    for run in runs.list_runs(directory, model)[:-KEPT_RUN_COUNT]:
        if run.id not in published:
            _remove_directory(run.path)
    prune_drafts(directory)


def prune_snapshots(directory: Path, learner: str) -> None:
    snapshots = sorted(
        directory.glob(f"{learner}-[0-9]*"), key=lambda path: path.stat().st_mtime_ns
    )
    for path in snapshots[:-KEPT_SNAPSHOT_COUNT]:
        _remove_directory(path)
    prune_drafts(directory)


def _remove_directory(path: Path) -> None:
    """It is renamed first, so that a partly deleted directory is never read as complete."""
    with suppress(FileNotFoundError):
        shutil.rmtree(path.rename(path.with_name(f".{path.name}.draft")), ignore_errors=True)


def prune_drafts(directory: Path) -> None:
    for draft in directory.glob(".*.draft"):
        with suppress(FileNotFoundError):
            if time.time() - draft.stat().st_mtime > DRAFT_EXPIRY_SECONDS:
                shutil.rmtree(draft, ignore_errors=True)
