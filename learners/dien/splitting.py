"""Split an interaction log for training, validation and testing, and sample the held-out pairs."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from learners.arrays import Array
from learners.dien.data import Cases, InteractionLog

TRAINING, VALIDATION, TEST = range(3)
NEGATIVE_RESAMPLING_ROUNDS = 20


@dataclass(frozen=True)
class ClickCases:
    """Labelled pairs, and those of their positives that are also ranked among all known items."""

    log: InteractionLog
    cases: Cases
    items: Array
    """Cases × items: the event's item and, without impressions, a negative."""
    labels: Array
    is_known_item: Array
    ranked_rows: Array
    allows_repeats: bool

    def has_both_labels(self) -> bool:
        return bool(self.labels.any() and not self.labels.all())

    def find_excluded_items(self, rows: Array) -> sparse.csr_array:
        histories = self.log.count_history_items(self.cases[rows])
        return sparse.csr_array(histories.shape) if self.allows_repeats else histories


def sample_click_cases(
    log: InteractionLog,
    events: Array,
    training_log: InteractionLog,
    max_count: int,
    allows_repeats: bool,
    seed: int,
) -> ClickCases:
    """Return up to `max_count` of `events`, of which a tenth as many are ranked.

    Items that are not in `training_log` are dropped. A log holds only items that someone touched,
    so being new would mark an item as a later positive, and a model could score well on that alone.
    """
    rng = np.random.default_rng(seed)
    is_known_item = training_log.count_item_targets() > 0
    if not log.has_impressions:
        events = events[is_known_item[log.events.item[events]]]
    events = rng.permutation(events)[:max_count]
    cases = log.get_cases_before(events)
    items = log.events.item[events, None]
    labels = log.events.clicked[events, None] != 0
    is_ranked = labels[:, 0] & is_known_item[items[:, 0]]
    is_ranked &= allows_repeats | _is_first_interest(log)[events]
    if not log.has_impressions:
        pool = np.flatnonzero(is_known_item)
        negatives = rng.choice(pool, len(items))
        seen_items = log.count_seen_items()
        for _ in range(NEGATIVE_RESAMPLING_ROUNDS if len(items) else 0):
            seen_rows = np.flatnonzero(seen_items[cases.user, negatives])
            negatives[seen_rows] = rng.choice(pool, len(seen_rows))
        items = np.column_stack([items, negatives])
        labels = np.column_stack([labels, ~labels])
    ranked_rows = np.flatnonzero(is_ranked)[: max_count // 10]
    return ClickCases(log, cases, items, labels, is_known_item, ranked_rows, allows_repeats)


def split_by_time(log: InteractionLog) -> Array:
    """Return TRAINING, VALIDATION or TEST for each event, split at 80% and 90% of the targets."""
    cutoffs = np.quantile(log.events.order[log.is_target], [0.8, 0.9], method="higher")
    return np.searchsorted(cutoffs, log.events.order, side="right")


def split_by_user(log: InteractionLog) -> Array:
    """Return the same, with each user's last basket as TEST and the one before as VALIDATION."""
    users = log.events.user
    splits = np.full(len(users), TRAINING)
    is_remaining = log.is_target.copy()
    for split in (TEST, VALIDATION):
        first = np.full(len(log.users), len(users))
        last = np.full(len(log.users), -1)
        np.minimum.at(first, users[is_remaining], log.basket_starts[is_remaining])
        np.maximum.at(last, users[is_remaining], log.basket_starts[is_remaining])
        is_held = (log.basket_starts >= last[users]) & (last > first)[users] & (splits == TRAINING)
        splits[is_held] = split
        is_remaining[is_held] = False
    return splits


def _is_first_interest(log: InteractionLog) -> Array:
    """Return for each event whether its user showed no earlier interest in its item."""
    _, pairs = np.unique(log.events.user * len(log.items) + log.events.item, return_inverse=True)
    earliest = np.full(pairs.max() + 1, len(pairs))
    np.minimum.at(earliest, pairs[log.is_interest], log.basket_starts[log.is_interest])
    return log.basket_starts <= earliest[pairs]
