"""Features of each category that a user has visited, from their history at one moment.

Every earlier check-in votes for its category: by its recency, by whether it followed what the user
has just done and, if the query gives a time, by how similar its time was.
"""

from typing import NamedTuple

import numpy as np

from learners.arrays import Array, iterate_blocks
from learners.events import Histories
from learners.structrl.data import SECONDS_PER_DAY, SECONDS_PER_HOUR, Moments, VisitLog

WINDOW = 400
"""Only this many of the latest check-ins vote."""
RECENT, AFTER_SAME, AT_HOUR = 2, 7, 24
"""The indices of the features that the counting baselines use."""
UNTIMED_FEATURE_COUNT = 24
"""The first features need no query time."""


class HistoryFeatures(NamedTuple):
    """A row of `categories` and `features` for each moment and visited category, by moment."""

    lengths: Array
    categories: Array
    features: Array


def compute_history_features(visits: VisitLog, moments: Moments) -> HistoryFeatures:
    blocks = iterate_blocks(len(moments), 16 * WINDOW)
    parts = (_compute_block(visits, moments[block]) for block in blocks)
    return HistoryFeatures._make(map(np.concatenate, zip(*parts, strict=True)))


def _compute_block(visits: VisitLog, moments: Moments) -> tuple[Array, Array, Array]:
    checkins = visits.events
    size = len(visits.categories) + 1
    row, past = Histories(
        np.maximum(moments.begin, moments.end - WINDOW), moments.end
    ).list_events()
    visited = np.zeros(len(moments) * size, bool)
    visited[keys := row * size + checkins.category[past]] = True
    cells, cell = np.flatnonzero(visited), (visited.cumsum() - 1)[keys]
    last = moments.end[row] - 1
    depth = past - moments.begin[row]
    previous, earlier = (past - 1).clip(0), (past - 2).clip(0)

    def is_equal(values: Array, first: Array, second: Array) -> Array:
        return values[first] == values[second]

    def compute_hour_kernel(days: Array, hours: float) -> Array:
        """Return a Gaussian of width `hours` in the difference between two times of day."""
        return np.exp(
            np.square(days - np.rint(days), dtype=np.float32) * np.float32(-0.5 * (24 / hours) ** 2)
        )

    steps = (last - past).astype(np.float32)
    days = ((checkins.time[last] - checkins.time[past]) / SECONDS_PER_DAY).astype(np.float32)
    step_decay = np.exp2(-steps / 30)
    day_decay = np.exp2(-days / 30)
    after = is_equal(checkins.category, previous, last) & (depth > 0)
    after_poi = is_equal(checkins.poi, previous, last) & (depth > 0)
    after_two = after & is_equal(checkins.category, earlier, (last - 1).clip(0)) & (depth > 1)
    local_last, local_previous, local_past = (
        checkins.local_time[indices] / SECONDS_PER_DAY for indices in (last, previous, past)
    )
    from_hour = compute_hour_kernel(local_last - local_previous, 1.5) * (depth > 0)
    from_day = _get_weekday(local_last) == _get_weekday(local_previous)
    new_day = (np.floor(local_past) != np.floor(local_previous)) | (depth == 0)
    from_part = compute_hour_kernel(local_last - local_previous, 4) * (depth > 0)
    from_part *= (_get_weekday(local_last) > 4) == (_get_weekday(local_previous) > 4)
    votes = [
        np.ones(len(past)), np.exp2(-steps / 6), step_decay, np.exp2(-days / 5), day_decay, new_day,
        after, after * step_decay, after_poi * day_decay, after_two * day_decay,
        from_hour * day_decay, from_hour * after * day_decay, from_hour * from_day,
        from_hour * after_poi, from_part * day_decay,
        np.exp2(-steps / 2), np.exp2(-days), new_day * day_decay, after * np.exp2(-steps / 8),
        steps == 0, steps == 1, np.floor(local_last) == np.floor(local_past),
    ]  # fmt: skip
    latest, first = np.zeros((2, len(cells)), int)
    np.maximum.at(latest, cell, np.arange(len(cell)))
    np.maximum.at(first, cell, len(cell) - 1 - np.arange(len(cell)))
    untimed = [
        *(np.bincount(cell, vote, len(cells)) for vote in votes),
        days[latest] / 10,
        days[len(cell) - 1 - first] / 10,
    ]

    timed = np.zeros((10, len(cells)))
    if not np.isnan(moments.time).all():
        now = moments.local_time[row] / SECONDS_PER_DAY
        query_gap = (moments.time[row] - checkins.time[last]) / SECONDS_PER_HOUR
        narrow, broad = (compute_hour_kernel(now - local_past, hours) for hours in (0.4, 1.5))
        gap = (checkins.time[past] - checkins.time[previous]).clip(0) / SECONDS_PER_HOUR
        log_ratio = np.log((gap + 0.1) / (query_gap + 0.1), dtype=np.float32)
        gap_kernel = np.exp(-np.square(log_ratio)) * (depth > 0)
        weekday, past_weekday = map(_get_weekday, (now, local_past))
        votes = [
            broad * day_decay, narrow * day_decay, broad * np.exp2(-days / 7),
            broad * (weekday == past_weekday),
            broad * day_decay * ((weekday > 4) == (past_weekday > 4)),
            gap_kernel * day_decay, gap_kernel * after * day_decay, gap_kernel * after_poi,
            np.floor(now) == np.floor(local_past),
        ]  # fmt: skip
        sums = (np.bincount(cell, vote, len(cells)) for vote in votes)
        timed = np.array([*sums, query_gap[latest] / 24 + days[latest]])
    features = np.log1p(4 * np.vstack([untimed, timed]).T, dtype=np.float32, order="C") / 2
    return np.bincount(cells // size, minlength=len(moments)), cells % size, features


def _get_weekday(days: Array) -> Array:
    """Return the day of the week, with Monday as 0."""
    return (np.floor(days).astype(np.int32) + 3) % 7
