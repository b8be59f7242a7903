"""Validated rows in temporary files, so that an input is read once and in bounded memory."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import batched, chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphstore.readers.layout import Batch

KEY_CACHE_SIZE = 100_000
TABLES = """
PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
CREATE TABLE keys (label, key, PRIMARY KEY (label, key)) WITHOUT ROWID;
CREATE TABLE nodes (key, digest, cells, UNIQUE (key, digest));
CREATE TABLE owners (event PRIMARY KEY, user) WITHOUT ROWID;
"""
NULL_SENTINELS = {
    "time": -(2**62),
    "position": -1,
    "action": "",
    "clicked": -1,
    "rating": -1e300,
    "event_id": "",
}
"""For each property of an event, the value that replaces null, which Cypher's collect() drops."""


class NodeSpool:
    """Nodes, keys and the users of event ids, in SQLite."""

    def __init__(self, path: Path, columns: Iterable[str], key: str) -> None:
        self._key = key
        self._columns = [name for name in columns if name != key]
        self._database = sqlite3.connect(path)
        self._database.executescript(TABLES)
        self._key_caches: dict[str, set[str]] = defaultdict(set)

    def close(self) -> None:
        self._database.close()

    def add_nodes(self, batch: Batch) -> None:
        """A repeated row replaces its earlier copy, and so becomes the latest."""
        columns = {name: batch[name] for name in self._columns if any(batch.get(name, ()))}
        columns |= {
            n: batch[n] for n in self._columns if n not in columns and 0 in batch.get(n, ())
        }
        if not columns:  # `add_keys` records the nodes that have no properties.
            return
        rows: Iterable[tuple[Any, ...]] = zip(batch[self._key], *columns.values(), strict=True)
        if all(set(map(type, cells)) <= {str, float, type(None)} for cells in columns.values()):
            rows = reversed(dict.fromkeys(reversed(list(rows))))
        texts = ((key, json.dumps(dict(zip(columns, cells, strict=True)))) for key, *cells in rows)
        self._database.executemany(
            "INSERT OR REPLACE INTO nodes VALUES (?, ?, ?)",
            ((key, hash(text), text) for key, text in texts),
        )

    def iterate_nodes(self, label: str, batch_size: int) -> Iterator[Batch]:
        """Yield a row per key, sorted, so that two ingests lock nodes in the same order."""
        rows = self._database.execute(
            "SELECT key, coalesce(cells, '{}') FROM keys LEFT JOIN nodes USING (key) "
            "WHERE label = ? ORDER BY key, nodes.rowid",
            [label],
        )
        nodes = (
            {self._key: key, **_merge_rows(json.loads(cells) for _, cells in group)}
            for key, group in groupby(rows, itemgetter(0))
        )
        for chunk in batched(nodes, batch_size, strict=False):
            yield {name: [row.get(name) for row in chunk] for name in (self._key, *self._columns)}

    def add_keys(self, label: str, keys: Iterable[str | None]) -> None:
        """Recent keys are cached in memory, because a log repeats the same ones."""
        if len(cache := self._key_caches[label]) > KEY_CACHE_SIZE:
            cache.clear()
        rows = [(label, key) for key in set(keys) - cache if key is not None]
        cache.update(key for _, key in rows)
        self._database.executemany("INSERT OR IGNORE INTO keys VALUES (?, ?)", rows)

    def count_keys(self) -> dict[str, int]:
        return dict(self._database.execute("SELECT label, count(*) FROM keys GROUP BY label"))

    def add_event_owners(self, event_ids: list[str | None], users: list[str]) -> None:
        rows = (pair for pair in zip(event_ids, users, strict=True) if pair[0] is not None)
        self._database.executemany("INSERT OR REPLACE INTO owners VALUES (?, ?)", rows)

    def iterate_event_owners(self, batch_size: int) -> Iterator[Batch]:
        """Yield each event id with the user in its last row."""
        rows = self._database.execute("SELECT event, user FROM owners")
        while chunk := rows.fetchmany(batch_size):
            yield {"event_id": [row[0] for row in chunk], "user": [row[1] for row in chunk]}


class EventSpool:
    """Events in an Arrow file, which are read back with each user's rows in one partition."""

    def __init__(self, path: Path) -> None:
        self.row_count = 0
        self._path = str(path)
        self._writer: pa.RecordBatchFileWriter | None = None

    def add_events(self, batch: Batch, target_column: str, file_index: int) -> None:
        count = len(batch["user_id"])
        pairs = chain.from_iterable(time or (NULL_SENTINELS["time"], 0) for time in batch["time"])
        times = np.fromiter(pairs, np.int64).reshape(-1, 2)
        offsets = pa.array(batch.get("tz_offset_min") or [None] * count, pa.int64())
        columns = {
            **{
                name: pa.array(batch[name], pa.scalar(sentinel).type).fill_null(sentinel)
                if name in batch
                else pa.repeat(sentinel, count)
                for name, sentinel in NULL_SENTINELS.items()
                if name != "time"
            },
            "user": batch["user_id"],
            "target": batch[target_column],
            "time": times[:, 0],
            "offset": offsets.fill_null(pa.array(times[:, 1] // 60_000_000)),
            "source": np.full(count, file_index),
            "user_hash": pd.util.hash_array(np.array(batch["user_id"], object)) / 2**64,
        }
        table = pa.record_batch(columns).sort_by("user_hash")
        self._writer = self._writer or pa.ipc.new_file(self._path, table.schema)
        self._writer.write(table)
        self.row_count += count

    def iterate_partitions(self, mean_size: int) -> Iterator[pd.DataFrame]:
        """Each batch is sorted by user hash, so a range of hashes is a slice of each."""
        if self._writer is None:
            return
        self._writer.close()
        with pa.memory_map(self._path) as file:
            reader = pa.ipc.open_file(file)
            batches = [reader.get_batch(index) for index in range(reader.num_record_batches)]
            bounds = np.linspace(0, 1.000001, -(-self.row_count // mean_size) + 1)
            splits = [np.searchsorted(batch["user_hash"].to_numpy(), bounds) for batch in batches]
            for index in range(len(bounds) - 1):
                parts = [b[s[index] : s[index + 1]] for b, s in zip(batches, splits, strict=True)]
                if len(rows := pa.Table.from_batches(parts)):
                    yield rows.to_pandas()


def _merge_rows(rows: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Return the result of writing each row in turn, where an empty cell changes nothing."""
    merged: dict[str, Any] = {}
    for name, cell in chain.from_iterable(row.items() for row in rows):
        if isinstance(cell, dict):
            merged[name] = merged.get(name, {}) | cell
        elif cell and name == "references":
            merged[name] = list(dict.fromkeys(merged.get(name, []) + cell))
        elif cell is not None and cell != []:
            merged[name] = cell
    return merged
