"""Load files into the graph, and build the receipt."""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta, timezone
from functools import cache
from typing import Any, TextIO

from graphstore.ingest import ingest_sources
from graphstore.kinds import KINDS
from graphstore.readers.layout import Batch, ReadOptions
from graphstore.readers.reader import Reader, Source
from walklore import retention
from walklore.errors import WalkloreError
from walklore.storage import generate_name
from walklore.workspace import Workspace

PREVIEW_ROWS = 5


def ingest_files(
    workspace: Workspace,
    kind_name: str,
    sources: Sequence[Source],
    options: ReadOptions,
    skip_bad: bool,
    dry_run: bool,
) -> dict[str, Any]:
    """See `Walklore.ingest`."""
    if not (kind := KINDS.get(kind_name)):
        raise WalkloreError(f"There is no kind {kind_name!r}: choose from {', '.join(KINDS)}.")
    if not sources:
        raise WalkloreError("There is nothing to ingest: give a file or a DataFrame.")
    receipt: dict[str, Any] = {"rejects": None}
    with ExitStack() as stack:

        @cache
        def open_rejects_file() -> TextIO:
            path = workspace.home.ensure_directory("rejects") / f"{generate_name(kind_name)}.jsonl"
            receipt["rejects"] = str(path)
            return stack.enter_context(path.open("w"))

        def reject_row(row: dict[str, Any]) -> None:
            open_rejects_file().write(json.dumps(row, default=str) + "\n")

        reader = Reader(
            kind.layout, kind.read_batch_size, options, reject_row if skip_bad else None
        )
        if dry_run:
            for batch in (batch for source in sources for batch in reader.read_batches(source)):
                receipt.setdefault("preview", _build_preview(batch))
                workspace.progress(
                    "Checking rows", sum(file["rows"] for file in reader.files), None
                )
        else:
            retention.prune_drafts(directory := workspace.home.ensure_directory("."))
            try:
                counts = ingest_sources(
                    kind, reader, sources, workspace.get_gateway, directory, workspace.progress
                )
            except sqlite3.OperationalError as error:
                raise WalkloreError(
                    f"A temporary file in {directory} cannot be written: {error}."
                ) from error
            receipt["counts"] = {name: dict(counter) for name, counter in counts.items()}
    totals = {name: sum(file[name] for file in reader.files) for name in ("rows", "skipped")}
    return {**totals, **receipt, "files": reader.files}


def _build_preview(batch: Batch) -> list[dict[str, Any]]:
    """Return the first rows, without the columns that are empty."""
    columns = {
        name: [
            _format_time(cell) if name == "time" and cell else cell for cell in cells[:PREVIEW_ROWS]
        ]
        for name, cells in batch.items()
        if cells.count(None) < len(cells)
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _format_time(timestamp: tuple[int, int]) -> str:
    since_epoch, offset = (timedelta(microseconds=part) for part in timestamp)
    return (datetime.fromtimestamp(0, UTC) + since_epoch).astimezone(timezone(offset)).isoformat()
