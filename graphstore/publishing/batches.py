"""Divide a long write into transactions that block applications only briefly."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from graphstore import Progress
from graphstore.concurrency import run_concurrently
from graphstore.gateway import ConflictError, Row, TransactionMemoryError
from graphstore.publishing.lock import PublicationLock
from graphstore.queries import Query

MAX_BATCH_ROWS = 5000
TARGET_BATCH_SECONDS = 0.15
"""Applications wait this long for the nodes that a transaction locks."""
MAX_FAILURES = 30


@dataclass
class _BatchSizer:
    """The batch size grows while batches are fast, and shrinks when they are slow or fail."""

    size: int
    max_size: int

    def record_success(self, row_count: int, seconds: float) -> None:
        target_size = int(row_count * TARGET_BATCH_SECONDS / seconds)
        self.size = min(self.max_size, 2 * self.size, max(50, self.size // 2, target_size))

    def record_failure(self, row_count: int, is_out_of_memory: bool) -> None:
        self.size = max(1, row_count // 2)
        self.max_size = self.size if is_out_of_memory else self.max_size


def write_batches(
    lock: PublicationLock,
    progress: Progress,
    label: str,
    query: Query,
    row_count: int,
    build_parameters: Callable[[slice], Row],
    thread_count: int = 1,
) -> Counter[str]:
    """Run `query` on each slice of `row_count` rows, and return the sums of its result columns."""
    sizer = _BatchSizer(min(MAX_BATCH_ROWS, 200), MAX_BATCH_ROWS)

    def iterate_ranges() -> Iterator[range]:
        remaining = range(row_count)
        while remaining:
            progress(label, remaining.start, row_count)
            yield (rows := remaining[: sizer.size])
            remaining = remaining[len(rows) :]

    # The driver computes the repr of every parameter, even when it logs nothing. NumPy would print
    # a small batch in full, which is so slow that the batch size would never grow again.
    @np.printoptions(threshold=0, edgeitems=1)
    def write_range(remaining: range) -> Counter[str]:
        counts: Counter[str] = Counter()
        failure_count = 0
        while rows := remaining[: sizer.size]:
            start = time.monotonic()
            values = build_parameters(slice(rows.start, rows.stop))
            try:
                # A smaller batch is more likely to commit than a retry of the same one.
                (result,) = lock.write_queries([query], values, retry_deadlocks=len(rows) == 1)
            except (TransactionMemoryError, ConflictError) as error:
                if (failure_count := failure_count + 1) > MAX_FAILURES:
                    raise
                sizer.record_failure(len(rows), isinstance(error, TransactionMemoryError))
            else:
                counts.update(*result.rows)
                sizer.record_success(len(rows), time.monotonic() - start)
                remaining = remaining[len(rows) :]
                failure_count = 0
        return counts

    return run_concurrently(write_range, iterate_ranges(), thread_count)
