"""A learner's extracted tables on disk, from which it can train with no database."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from walklore.errors import WalkloreError
from walklore.plan import ModelPlan
from walklore.storage import create_atomic_directory, detect_corruption, read_record, write_record

FORMAT = 1


def save_snapshot(directory: Path, plan: ModelPlan, tables: Mapping[str, pd.DataFrame]) -> None:
    with create_atomic_directory(directory) as draft:
        for index, table in enumerate(tables.values()):
            table.to_parquet(draft / f"{index}.parquet", index=False)
        rows = {name: len(table) for name, table in tables.items()}
        record = {
            "learner": plan.learner,
            "created": datetime.now(UTC).isoformat(),
            "settings": plan.data.config.model_dump(exclude_defaults=True),
            "asked": _describe_extraction(plan),
            "rows": rows,
        }
        write_record(draft / "snapshot.json", FORMAT, record)


def read_snapshot_settings(directory: Path, learner: str) -> dict[str, Any]:
    """Return the settings that it was extracted with."""
    return _read_snapshot_record(directory, learner)["settings"]


def load_snapshot(
    directory: Path, learner: str, plan: ModelPlan | None = None
) -> dict[str, pd.DataFrame]:
    """With a plan, refuse a snapshot that was extracted with other parameters."""
    record = _read_snapshot_record(directory, learner)
    if plan is not None and record["asked"] != _describe_extraction(plan):
        raise WalkloreError(
            f"{directory} has other settings: give `extract` and `train` the same --set."
        )
    with detect_corruption(directory):
        return {
            n: pd.read_parquet(directory / f"{k}.parquet") for k, n in enumerate(record["rows"])
        }


def _read_snapshot_record(directory: Path, learner: str) -> dict[str, Any]:
    if not (directory / "snapshot.json").exists():
        raise WalkloreError(f"{directory} is not a snapshot: make one with `walklore extract`.")
    record = read_record(directory / "snapshot.json", FORMAT)
    if record["learner"] != learner:
        raise WalkloreError(
            f"{directory} is a snapshot for {record['learner']}: extract one for {learner}."
        )
    return record


def _describe_extraction(plan: ModelPlan) -> dict[str, Any]:
    since = {"since": plan.data.config.since}
    return {
        t.name: {**t.parameters, **t.substitutions, **t.graph_names, **since}
        for t in plan.data.tables
    }
