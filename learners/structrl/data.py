"""The extracted check-ins as arrays, and the moments at which a user's next category is scored."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from learners.arrays import Array, Tables, flatten_lists, to_object_array
from learners.events import UNKNOWN, EventColumns, EventLog, Histories
from learners.key_index import KeyIndex, hash_keys
from learners.matrices import count_pairs

SECONDS_PER_HOUR = 3600.0
SECONDS_PER_DAY = 86_400.0


@dataclass(frozen=True)
class Checkins(EventColumns):
    category: Array
    poi: Array
    """A hash of the POI's key."""
    time: Array
    """Seconds in UTC."""
    local_time: Array
    """Seconds in the user's time zone."""


@dataclass(frozen=True)
class Moments(Histories):
    """Histories with the time of the next check-in, which is NaN unless a query gives it."""

    time: Array
    local_time: Array

    def drop_times(self) -> "Moments":
        return replace(self, time=self.time * np.nan, local_time=self.local_time * np.nan)


@dataclass(frozen=True)
class VisitLog(EventLog[Checkins]):
    categories: KeyIndex
    """The index after the last stands for any other category."""

    @classmethod
    def from_tables(cls, tables: Tables) -> "VisitLog":
        table = tables["visits"]
        user, names = flatten_lists(table["categories"], object)
        category, categories = pd.factorize(names, sort=True)
        time, offset = (flatten_lists(table[column], float)[1] for column in ("times", "offsets"))
        poi = hash_keys(flatten_lists(table["pois"], object)[1])
        checkins = Checkins(user, category, poi, time, time + offset)
        # Sorting simultaneous check-ins by a hash keeps their order from leaking anything.
        return cls(
            KeyIndex(table["user"]), checkins[np.lexsort((poi, time, user))], KeyIndex(categories)
        )

    def reindex_categories(self, categories: KeyIndex) -> "VisitLog":
        indices = np.append(categories.get_indices(self.categories.keys), -1) % (
            len(categories) + 1
        )
        checkins = replace(self.events, category=indices[self.events.category])
        return VisitLog(self.users, checkins, categories)

    def get_moments_before(self, indices: Array) -> Moments:
        """Return the moment just before each of these check-ins, with its time."""
        checkins = self.events[indices]
        return Moments(self.user_starts[checkins.user], indices, checkins.time, checkins.local_time)

    def get_moments_after(self, users: Array, fraction: Array | float = 1.0) -> Moments:
        """Return the moment at which each of `users` had made `fraction` of their check-ins."""
        histories = self.get_histories(users)
        ends = histories.begin + (histories.get_lengths() * fraction).astype(int)
        return Moments(histories.begin, ends, *np.full((2, len(users)), np.nan))

    def get_query_moments(self, users: Array, queries: pd.DataFrame) -> Moments:
        """Return each query's user just before its time, or after all check-ins if it has none."""
        time, local_time = _read_times(queries)
        histories = self.get_histories(users)
        for row in np.flatnonzero(~np.isnan(time)):
            times = self.events.time[histories.begin[row] : histories.end[row]]
            histories.end[row] = histories.begin[row] + times.searchsorted(time[row])
        return Moments(histories.begin, histories.end, time, local_time)

    def get_last_checkins(self, moments: Moments) -> Checkins:
        """Return each history's last check-in, or one of the unknown user and category."""
        has_history = moments.end > moments.begin
        placeholder = Checkins(*np.array([[UNKNOWN], [len(self.categories)], [0], [0], [0]]))
        checkins = Checkins.concatenate_rows(
            [placeholder, self.events[moments.end[has_history] - 1]]
        )
        return checkins[has_history.cumsum() * has_history]

    def count_categories(self, histories: Histories) -> sparse.csr_array:
        return histories.count_values(self.events.category, len(self.categories) + 1)

    def count_transitions(self, histories: Histories) -> sparse.csr_array:
        """Return histories × vec(A), where A[i, j] counts the moves from category i to j."""
        size = len(self.categories) + 1
        origins = Histories(histories.begin, np.maximum(histories.end - 1, histories.begin))
        rows, events = origins.list_events()
        cells = self.events.category[events] * size + self.events.category[events + 1]
        return count_pairs(rows, cells, (len(histories), size * size))

    def insert_checkins(self, rows: pd.DataFrame) -> tuple["VisitLog", Array]:
        """Return a log that includes the input `rows`, and the index of each row in it.

        A row replaces the stored check-ins of its user and time, so it never sees itself.
        """
        new_users = rows["user_id"][self.users.get_text_indices(rows["user_id"]) < 0].unique()
        users = KeyIndex([*map(str, self.users.keys), *new_users])
        inserted = Checkins(
            users.get_indices(rows["user_id"]),
            self.categories.get_indices(rows["category"]) % (len(self.categories) + 1),
            hash_keys(to_object_array(rows["poi_id"])),
            *_read_times(rows),
        )
        stored, replaced = (
            pd.MultiIndex.from_arrays([c.user, c.time]) for c in (self.events, inserted)
        )
        merged = Checkins.concatenate_rows([inserted, self.events[~stored.isin(replaced)]])
        order = np.lexsort((merged.time, merged.user))
        return VisitLog(users, merged[order], self.categories), np.argsort(order)[: len(inserted)]


def _read_times(rows: pd.DataFrame) -> tuple[Array, Array]:
    """Return the seconds in UTC and in local time, with NaN for a row that has no time."""
    utc, offset = np.array([time or (np.nan, 0) for time in rows["time"]]).T // 1000 / 1000
    minutes = rows["tz_offset_min"].astype(float).to_numpy()
    return utc, utc + np.where(np.isnan(minutes), offset, 60 * minutes)
