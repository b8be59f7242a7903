"""Store events so that real repeats are kept, and a file that is loaded twice adds nothing.

An event is identified by its id if it has one, and otherwise by its values and its occurrence
number among the identical rows of its file. That needs no bookkeeping in the graph: a user's rows
are compared with the user's stored events, and only the difference is written.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from graphstore import Progress
from graphstore.concurrency import run_concurrently
from graphstore.gateway import Gateway, QueryRunner
from graphstore.kinds import EventSpec
from graphstore.spool import NULL_SENTINELS, EventSpool, NodeSpool

PARTITION_SIZE = 16_000
THREAD_COUNT = 2
MAX_COMPARED_EVENTS = 200_000
"""The stored events that one transaction compares rows with, unless they are all one user's."""
VALUE_COLUMNS = ["user", "target", *NULL_SENTINELS]
_EVENT_PROPERTIES = ("time", "position", "action", "clicked", "rating", "eventId")


class EventWriter:
    def __init__(self, gateway: Gateway, spec: EventSpec) -> None:
        self._gateway = gateway
        self._one_per_pair = spec.one_per_pair
        schema = gateway.schema.bind_nodes(gateway.schema.get_node_set(spec.target), "Target")
        self._load_query = schema.substitute_names(
            {"EVENT": spec.relationship}
            | {f"EVENT.{name}": f"{spec.relationship}.{name}" for name in _EVENT_PROPERTIES}
        ).load_query

    def write_events(
        self, events: EventSpool, nodes: NodeSpool, progress: Progress
    ) -> Counter[str]:
        """Return the counts of events created, removed and matched."""

        def iterate_partitions() -> Iterator[pd.DataFrame]:
            row_count = 0
            for rows in events.iterate_partitions(PARTITION_SIZE):
                progress("Writing events", row_count, events.row_count)
                yield rows
                row_count += len(rows)

        counts = Counter(created=0, removed=0)
        # The threads have different users, so they rarely wait for each other's locks.
        counts.update(run_concurrently(self._write_partition, iterate_partitions(), THREAD_COUNT))
        for index, batch in enumerate(nodes.iterate_event_owners(PARTITION_SIZE)):
            progress("Checking event ids", index * PARTITION_SIZE, None)
            for name in () if index else ("event_index", "await_indexes"):
                self._gateway.write_queries([self._load_query(f"schema/{name}")])
            (result,) = self._gateway.write_queries(
                [self._load_query("ingest/moved_events")], batch
            )
            counts["removed"] += result.counters.relationships_deleted
        counts["matched"] = events.row_count - counts["created"]
        return counts

    def _write_partition(self, rows: pd.DataFrame) -> Counter[str]:
        """Transactions stay small, however many events these users have or are given."""
        counts: Counter[str] = Counter()
        while (
            changes := self._gateway.run_transaction(partial(self._write_difference, rows))
        ) is not None:
            counts.update(changes)
            if changes["created"] < 2 * PARTITION_SIZE:
                return counts
        users = rows["user"].unique()
        is_first_half = rows["user"].isin(users[: len(users) // 2])
        return (
            counts
            + self._write_partition(rows[is_first_half])
            + self._write_partition(rows[~is_first_half])
        )

    def _write_difference(self, rows: pd.DataFrame, run: QueryRunner) -> Counter[str] | None:
        """Return None, and write nothing, if the users have too many events to compare.

        The users are locked first, so two concurrent ingests add nothing twice.
        """
        users = sorted(rows["user"].unique())
        stored_count = run(self._load_query("ingest/event_users"), {"users": users}).rows[0][
            "stored"
        ]
        if stored_count > MAX_COMPARED_EVENTS and len(users) > 1:
            return None
        stored = rows[VALUE_COLUMNS][:0]
        if stored_count:
            values = {"users": users, "absent": NULL_SENTINELS}
            (columns,) = run(self._load_query("ingest/stored_events"), values).rows
            stored = pd.DataFrame(columns).astype(stored.dtypes)
        new, replaced = compute_difference(rows, stored, self._one_per_pair)
        new = new[: 2 * PARTITION_SIZE]
        replaced = replaced[replaced.index.isin(new.index)]
        if len(replaced):
            run(self._load_query("ingest/replaced_events"), replaced.to_dict("list"))
        if len(new):
            run(self._load_query("ingest/events"), _build_parameters(new))
        return Counter(created=len(new), removed=len(replaced))


def compute_difference(
    rows: pd.DataFrame, stored: pd.DataFrame, one_per_pair: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the rows to create, and the stored events they replace, with those rows' index."""
    if (
        stored.empty
        and not one_per_pair
        and rows["source"].nunique() == 1
        and not (rows["event_id"] != "").any()
    ):
        return rows, stored
    if one_per_pair:
        rows = rows.sort_values("time", kind="stable")
        identity = ["user", "target"]
    else:
        rows = _add_identity_columns(rows, ["source"])
        stored = _add_identity_columns(stored, [])
        identity = [
            "user",
            "event_id",
            "occurrence",
            *(f"{n}_without_id" for n in VALUE_COLUMNS[1:-1]),
        ]
    rows = rows.drop_duplicates(identity, keep="last")
    if stored.empty:
        return rows, stored
    # Only indices are merged, because a merge with gaps would round 64-bit times to floats.
    stored = stored.drop_duplicates(identity)
    indices = rows[identity].merge(stored[identity].assign(at=range(len(stored))), how="left")["at"]
    is_stored = indices.notna().to_numpy()
    matches = stored.iloc[indices.fillna(0).astype(int)]
    differs = np.any([rows[n].to_numpy() != matches[n].to_numpy() for n in VALUE_COLUMNS], axis=0)
    if one_per_pair:
        times = rows["time"].to_numpy()
        differs &= (times >= matches["time"].to_numpy()) | (times == NULL_SENTINELS["time"])
    return rows[~is_stored | differs], matches.set_axis(rows.index)[is_stored & differs]


def _add_identity_columns(rows: pd.DataFrame, group_columns: list[str]) -> pd.DataFrame:
    """Add the occurrence number and the values that identify an event without an id."""
    has_no_id = rows["event_id"] == ""
    return rows.assign(
        occurrence=rows.groupby(VALUE_COLUMNS + group_columns, sort=False).cumcount() * has_no_id,
        **{
            f"{name}_without_id": rows[name].where(has_no_id, NULL_SENTINELS.get(name, ""))
            for name in VALUE_COLUMNS[1:-1]
        },
    )


def _build_parameters(events: pd.DataFrame) -> dict[str, Any]:
    """Return the parameters of events.cypher. A column without any value is sent as null."""
    events = events.sort_values(["user", "target"], kind="stable")  # Neo4j commits these faster.
    user_indices, users = pd.factorize(events["user"])
    target_indices, targets = pd.factorize(events["target"])
    offsets = events["offset"]
    zones = {
        minutes: f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
        for minutes in offsets.unique()
    }
    return {
        **{
            name: events[name].astype(object).where(mask, None).to_numpy()
            if (mask := events[name] != sentinel).any()
            else None
            for name, sentinel in NULL_SENTINELS.items()
        },
        "users": users.tolist(),
        "targets": targets.tolist(),
        "user": user_indices,
        "target": target_indices,
        "zone": offsets.map(zones).to_numpy() if offsets.any() else None,
    }
