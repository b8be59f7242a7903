"""A log of users' events as arrays, in which every history is a range of rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from learners.arrays import Array, ColumnSet, concatenate_ranges
from learners.key_index import KeyIndex
from learners.matrices import count_pairs

UNKNOWN = -1
"""The index of an unknown user or item, and an unknown hour."""


@dataclass(frozen=True)
class EventColumns(ColumnSet):
    """The base of a learner's events."""

    user: Array


@dataclass(frozen=True)
class Histories(ColumnSet):
    """Each row is the events `[begin, end)` of a log, which belong to one user."""

    begin: Array
    end: Array

    def get_lengths(self) -> Array:
        return self.end - self.begin

    def list_events(self) -> tuple[Array, Array]:
        """Return the row and the log index of every event in the histories."""
        lengths = self.get_lengths()
        return np.repeat(np.arange(len(self)), lengths), concatenate_ranges(self.begin, lengths)

    def count_values(self, values: Array, value_count: int) -> sparse.csr_array:
        """Return histories × `value_count` of counts, where `values` has one value per event."""
        rows, events = self.list_events()
        return count_pairs(rows, values[events], (len(self), value_count))


@dataclass(frozen=True)
class EventLog[E: EventColumns]:
    users: KeyIndex
    events: E
    """Sorted by user, then by time."""

    def select_events(self, selection: Array) -> Self:
        """Return a log of the events at the indices, or under the mask, `selection`."""
        return replace(self, events=self.events[selection])

    def get_histories(self, users: Array) -> Histories:
        """Return all the events of each of `users`. An unknown user's history is empty."""
        return Histories(self.user_starts[users] * (users != UNKNOWN), self.user_starts[users + 1])

    def list_active_users(self, min_event_count: int = 1) -> Array:
        return np.flatnonzero(np.diff(self.user_starts) >= min_event_count)

    @cached_property
    def user_starts(self) -> Array:
        """The index of each user's first event, and then the number of events."""
        return np.searchsorted(self.events.user, np.arange(len(self.users) + 1))
