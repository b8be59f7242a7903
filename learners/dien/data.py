"""The extracted interactions as arrays: each user's history, and the cases to train on or score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from learners.arrays import Array, Tables, flatten_lists, to_object_array
from learners.dien.config import DienConfig
from learners.events import UNKNOWN, EventColumns, EventLog, Histories
from learners.key_index import KeyIndex, hash_keys
from learners.matrices import count_pairs


@dataclass(frozen=True)
class Interactions(EventColumns):
    item: Array
    order: Array
    """Milliseconds, or the position where there is no time."""
    hour: Array
    action: Array
    clicked: Array
    """1 or 0 for an impression, and −1 for any other event."""


@dataclass(frozen=True)
class Cases(Histories):
    """Times at which a user is scored. The ranges are of `InteractionLog.interest_log`."""

    user: Array
    hour: Array


class ItemCatalog:
    """Every item of the graph. `table` has the columns item, category, title and eligible."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self.index = KeyIndex(table["item"])
        self.hashes = hash_keys(self.index.keys)

    def __len__(self) -> int:
        return len(self.table)


@dataclass(frozen=True)
class InteractionLog(EventLog[Interactions]):
    items: ItemCatalog
    profiles: Array
    """Users × `user_properties`, as text."""
    actions: Array
    is_interest_action: Array

    @classmethod
    def from_tables(
        cls, tables: Tables, items: ItemCatalog, config: DienConfig, seed: int
    ) -> "InteractionLog":
        histories = tables["histories"]
        users = KeyIndex(histories["user"])
        user, item_keys = flatten_lists(histories["items"], object)
        order, hour, clicked = (
            flatten_lists(histories[column], int)[1] for column in ("order", "hours", "clicked")
        )
        action, actions = pd.factorize(flatten_lists(histories["actions"], object)[1], sort=True)
        events = Interactions(
            user, items.index.get_indices(item_keys), order, hour, action, clicked
        )
        # An item that was added while the tables were being read has no row yet.
        events = events[events.item != UNKNOWN]
        # Simultaneous events arrive sorted by item, which can leak the target, so shuffle them.
        user_hashes = hash_keys(users.keys)[events.user] + np.uint64(seed)
        ties = pd.util.hash_array(user_hashes ^ items.hashes[events.item])
        events = events[
            np.lexsort((events.clicked, events.action, ties, events.order, events.user))
        ]

        profiles = np.full((len(users), len(config.user_properties)), "", object)
        rows = users.get_indices(tables["users"]["user"])
        values = flatten_lists(tables["users"]["values"], object)[1]
        profiles[rows[rows >= 0]] = values.reshape(len(rows), profiles.shape[1])[rows >= 0]
        is_interest_action = np.isin(actions, config.actions) | (not config.actions)
        return cls(users, events, items, profiles, to_object_array(actions), is_interest_action)

    @cached_property
    def is_interest(self) -> Array:
        return (self.events.clicked != 0) & self.is_interest_action[self.events.action]

    @cached_property
    def interest_log(self) -> EventLog[Interactions]:
        """The events that histories are made of."""
        return EventLog(self.users, self.events[self.is_interest])

    @cached_property
    def has_impressions(self) -> bool:
        """Whether the log has items that were shown and not clicked, so no negative is sampled."""
        return bool((self.events.clicked == 0).any())

    @cached_property
    def is_target(self) -> Array:
        if self.has_impressions:
            return (self.events.clicked == 0) | (self.events.clicked == 1) & self.is_interest
        return self.is_interest

    @cached_property
    def basket_starts(self) -> Array:
        """For each event, the index of the first event with the same user and time."""
        is_first = np.ones(len(self.events), bool)
        is_first[1:] = (np.diff(self.events.user) != 0) | (np.diff(self.events.order) != 0)
        return np.maximum.accumulate(is_first * np.arange(len(self.events)))

    def count_item_targets(self) -> Array:
        """Return each item's events or, with impressions, its impressions, which leak no label."""
        return np.bincount(self.events.item[self.is_target], minlength=len(self.items))

    def compute_recency_weights(self, half_life: float) -> Array:
        """Return each event's weight, halved for every `half_life` fraction of the log after it."""
        if not half_life or (self.events.hour == UNKNOWN).any():
            return np.ones(len(self.events), np.float32)
        order = self.events.order
        weights = 0.5 ** ((1 - np.searchsorted(np.sort(order), order) / len(order)) / half_life)
        return (weights / weights.mean()).astype(np.float32)

    def get_cases_before(self, events: Array) -> Cases:
        """Return a case at the time of each of `events`, with only strictly earlier events."""
        users = self.events.user[events]
        ends = (self.is_interest.cumsum() - self.is_interest)[self.basket_starts[events]]
        return Cases(self.interest_log.user_starts[users], ends, users, self.events.hour[events])

    def get_current_cases(self, users: Array) -> Cases:
        """Return a case after the last event of each of `users`."""
        histories = self.interest_log.get_histories(users)
        return Cases(histories.begin, histories.end, users, np.full(len(users), UNKNOWN))

    def count_history_items(self, cases: Cases) -> sparse.csr_array:
        """Return cases × items of occurrences in each history."""
        return cases.count_values(self.interest_log.events.item, len(self.items))

    def count_seen_items(self) -> sparse.csr_array:
        """Return users × items of actions of any kind, with an empty last row for unknown users."""
        actions = self.events[self.events.clicked != 0]
        return count_pairs(actions.user, actions.item, (len(self.users) + 1, len(self.items)))
