"""The counting baselines that StructRL is compared with, and a control on random user vectors."""

import numpy as np
import torch

from learners.arrays import Array
from learners.structrl.data import Moments, VisitLog
from learners.structrl.head_training import fit_activity_head
from learners.structrl.history_features import AFTER_SAME, AT_HOUR, RECENT, compute_history_features
from learners.structrl.network import create_activity_head

MAX_FITTING_CASES = 10_000
CONTROL_EPOCHS = 30


class StructrlBaselines:
    """Fitted on `training_visits`. Each scorer returns moments of `visits` × categories."""

    def __init__(
        self, training_visits: VisitLog, visits: VisitLog, dimension: int, seed: int
    ) -> None:
        self._visits = visits
        rng = np.random.default_rng(seed)
        user_count = len(training_visits.users)
        all_moments = training_visits.get_moments_after(np.arange(user_count))
        counts = training_visits.count_categories(all_moments)
        self._checkin_rates = counts.sum(0) / counts.sum()
        visited = counts.sign()
        self._visitor_rates = visited.mean(0)
        inverse = np.linalg.inv(
            (visited.T @ visited).toarray() + user_count / 2 * np.eye(counts.shape[1])
        )
        self._ease_weights = np.eye(len(inverse)) - inverse / inverse.diagonal()

        checkins = np.sort(rng.permutation(len(training_visits.events))[:MAX_FITTING_CASES])
        components = self._compute_components(
            training_visits, training_visits.get_moments_before(checkins)
        )
        likelihoods = components[
            :, np.arange(len(checkins)), training_visits.events.category[checkins]
        ]
        self._untimed_weights = _fit_mixture(likelihoods[:-1])
        self._timed_weights = _fit_mixture(likelihoods)

        self._random_vectors = rng.standard_normal((user_count, dimension), np.float32)
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            self._head = create_activity_head(dimension, counts.shape[1])
        list(
            fit_activity_head(
                self._head, self._random_vectors, training_visits, all_moments, CONTROL_EPOCHS, rng
            )
        )

    def score_popularity(self, moments: Moments) -> Array:
        """Return the fraction of users who have visited each category."""
        return np.tile(self._visitor_rates, (len(moments), 1))

    def score_own_counts(self, moments: Moments) -> Array:
        """Return recency-weighted counts. EASE orders the categories that were not yet visited."""
        ease_scores = self._visits.count_categories(moments).sign() @ self._ease_weights
        return self._compute_components(self._visits, moments.drop_times())[1] + 1e-6 * ease_scores

    def score_mixture(self, moments: Moments) -> Array:
        weights = self._untimed_weights if np.isnan(moments.time).all() else self._timed_weights
        return np.tensordot(
            weights, self._compute_components(self._visits, moments)[: len(weights)], 1
        )

    @torch.no_grad()
    def score_random_vectors(self, moments: Moments) -> Array:
        users = self._visits.events.user[moments.begin]
        return self._head(torch.from_numpy(self._random_vectors[users])).numpy()

    def _compute_components(self, visits: VisitLog, moments: Moments) -> Array:
        """Return four distributions: by popularity, recency, last category and hour of day."""
        lengths, categories, features = compute_history_features(visits, moments)
        rows = np.repeat(np.arange(len(moments)), lengths)
        components = np.zeros((4, len(moments), len(self._checkin_rates)), np.float32)
        components[1:, rows, categories] = np.expm1(
            2 * features[:, [RECENT, AFTER_SAME, AT_HOUR]].T
        )
        components[0] = self._checkin_rates
        components[1] /= components[1].sum(1, keepdims=True) + 1e-9
        # A distribution with few votes is smoothed towards recency.
        components[2:] = (components[2:] + 4 * components[1]) / (
            components[2:].sum(2, keepdims=True) + 4
        )
        return components


def _fit_mixture(likelihoods: Array) -> Array:
    """Return the maximum-likelihood weights of the components, by expectation-maximization."""
    weights = np.full(len(likelihoods), 1 / len(likelihoods))
    for _ in range(50):
        weights *= (likelihoods / (weights @ likelihoods)).mean(1)
    return weights
