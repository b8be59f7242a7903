"""The baselines that DIEN is compared with, counted on the same events."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from learners.arrays import Array
from learners.dien.data import InteractionLog


class DienBaselines:
    """Each scorer takes histories × items of counts. It scores a row of `items`, or every item."""

    def __init__(self, log: InteractionLog) -> None:
        histories = log.count_history_items(log.get_current_cases(np.arange(len(log.users))))
        self._user_items = normalize(histories.sign(), axis=0).tocsr()
        self._item_users = self._user_items.T.tocsr()
        self._popularity = counts = log.count_item_targets().astype(np.float32)
        if log.has_impressions:
            shown = log.events[log.is_target]
            clicks = np.bincount(shown.item, shown.clicked, len(log.items))
            self._popularity = ((clicks + 10 * shown.clicked.mean()) / (counts + 10)).astype("f")

    def score_popularity(self, histories: sparse.csr_array, items: Array | None = None) -> Array:
        """Return the item's event count or, with impressions, its smoothed click rate."""
        if items is None:
            return np.tile(self._popularity, (histories.shape[0], 1))
        return self._popularity[items]

    def score_cooccurrence(self, histories: sparse.csr_array, items: Array | None = None) -> Array:
        """Return the sum of the item's cosines with the history's items. Popularity breaks ties."""
        overlaps = histories @ self._item_users
        if items is None:
            cosines = (overlaps @ self._user_items).toarray()
        else:
            cosines = np.column_stack([(overlaps * self._item_users[c]).sum(1) for c in items.T])
        popularity = self.score_popularity(histories, items)
        return cosines + 1e-4 * popularity / self._popularity.max(initial=1)
