"""Which categories are visited by users who share a user's POIs, or their categories."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from learners.arrays import Array, State, iterate_blocks
from learners.key_index import hash_keys
from learners.matrices import count_pairs
from learners.serialization import dump_matrix, load_matrix
from learners.structrl.data import Moments, VisitLog

SAMPLE_SIZE = 3000
POI_BUCKET_COUNT = 2**18
SMOOTHING = 0.003


@dataclass(frozen=True)
class Neighbours:
    """A sample of users, with a 1 for each hashed POI and each category that they visited."""

    user_hashes: Array
    """Kept so that nobody counts as their own neighbour."""
    pois: sparse.csr_array
    categories: sparse.csr_array

    @classmethod
    def from_visits(cls, visits: VisitLog, rng: np.random.Generator) -> "Neighbours":
        users = np.sort(rng.permutation(visits.list_active_users())[:SAMPLE_SIZE])
        visited = _mark_visited(visits, visits.get_moments_after(users))
        return cls(hash_keys(visits.users.keys[users]), *visited)

    @classmethod
    def from_state(cls, state: State) -> "Neighbours":
        matrices = (load_matrix(state, f"neighbours.{name}") for name in ("places", "kinds"))
        return cls(state["neighbours.users"], *matrices)

    def get_state(self) -> State:
        return {
            **dump_matrix(self.pois, "neighbours.places"),
            **dump_matrix(self.categories, "neighbours.kinds"),
            "neighbours.users": self.user_hashes,
        }

    def compute_lifts(self, visits: VisitLog, moments: Moments) -> Array:
        """Return moments × categories × 2: the log lift among neighbours by POI and by category."""
        idf = sparse.diags_array(np.log((len(self.user_hashes) + 1) / (self.pois.sum(0) + 1)))
        poi_users = normalize(self.pois @ idf).T.tocsr()
        categories = self.categories.toarray()
        category_users = normalize(categories).T
        base_rates = categories.mean(0) + SMOOTHING
        hashes = hash_keys(
            np.append(visits.users.keys, [None])[visits.get_last_checkins(moments).user]
        )
        lifts = np.zeros((len(moments), len(base_rates), 2), np.float32)
        for block in iterate_blocks(len(moments), len(self.user_hashes)):
            own_pois, own_categories = _mark_visited(visits, moments[block])
            similarities = (
                (normalize(own_pois @ idf) @ poi_users).toarray() ** 1.5,
                (normalize(own_categories) @ category_users) ** 6,
            )
            for index, similarity in enumerate(similarities):
                weights = similarity * (hashes[block, None] != self.user_hashes)
                # With few or distant neighbours, the rates stay near the base rates.
                rates = (weights @ (categories + SMOOTHING) + base_rates) / (
                    weights.sum(1)[:, None] + 1
                )
                lifts[block, :, index] = np.log(rates / base_rates)
        return lifts


def _mark_visited(visits: VisitLog, moments: Moments) -> tuple[sparse.csr_array, sparse.csr_array]:
    rows, events = moments.list_events()
    buckets = (visits.events.poi[events] % POI_BUCKET_COUNT).astype(int)
    pois = count_pairs(rows, buckets, (len(moments), POI_BUCKET_COUNT))
    return pois.sign(), visits.count_categories(moments).sign()
