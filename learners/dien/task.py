"""Click prediction: from strictly earlier events, distinguish a user's next item from others."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.linear_model import LogisticRegression

from learners import LearnerError
from learners.arrays import Array, Tables, iterate_blocks
from learners.dien import splitting
from learners.dien.baselines import DienBaselines
from learners.dien.charts import build_mean_attention_chart
from learners.dien.config import DienConfig
from learners.dien.data import InteractionLog, ItemCatalog
from learners.dien.predictor import DienPredictor
from learners.dien.splitting import TEST, TRAINING, VALIDATION, ClickCases, sample_click_cases
from learners.evaluation import compute_calibration_error, compute_ranks
from learners.events import UNKNOWN
from learners.interfaces import Fold, MapGroups, Task, TaskReport

MAX_VALIDATION_CASES = 20_000
MAX_TEST_CASES = 50_000
MAX_CHART_CASES = 3000
VECTOR_WEIGHTS = (0.5, 0.0, 0.25, 0.75, 0.9)
"""The values that validation selects from. A tie selects the first."""


class ClickScores(NamedTuple):
    pair_scores: Array
    ranks: Array
    are_probabilities: bool


type ClickScorer = Callable[[ClickCases], ClickScores]


class ClickPrediction(Task[InteractionLog, ClickCases, ClickScorer]):
    gate_metric = "auc"
    untested_reason = "Too few events could be held out"

    def __init__(self, tables: Tables, config: DienConfig, seed: int) -> None:
        self._config = config
        self.catalog = {"items": tables["items"]}
        log = InteractionLog.from_tables(tables, ItemCatalog(tables["items"]), config, seed)
        self.all_data = log
        if missing_actions := set(config.actions) - set(log.actions):
            raise LearnerError(
                f"No event has the action {min(missing_actions)!r}: "
                f"choose from {', '.join(map(repr, log.actions[:20]))}."
            )
        if not log.get_cases_before(np.flatnonzero(log.is_target)).get_lengths().any():
            raise LearnerError(
                "No event comes after another of the same user, so there is no history to learn "
                "from: ingest events with their times or positions."
            )
        has_times = (log.events.hour != UNKNOWN).all()
        if config.split == "time" and not has_times:
            raise LearnerError("Some events have no time to split at: use --set split=user.")
        self._is_split_by_time = has_times and config.split != "user"
        splits = (splitting.split_by_time if self._is_split_by_time else splitting.split_by_user)(
            log
        )
        is_training = splits == TRAINING
        if (log.is_target & is_training).sum() < 2 or not (log.is_interest & is_training).any():
            splits[:] = TRAINING

        def build_fold(split: int, max_count: int) -> Fold[InteractionLog, ClickCases]:
            is_visible = splits <= split
            training_log = log.select_events(splits < split)
            events = np.flatnonzero((log.is_target & (splits == split))[is_visible])
            visible_log = log if split == TEST else log.select_events(is_visible)
            return Fold(
                training_log,
                sample_click_cases(
                    visible_log, events, training_log, max_count, config.repeats, seed
                ),
            )

        self.validation_fold = build_fold(VALIDATION, MAX_VALIDATION_CASES)
        self._test_fold = build_fold(TEST, MAX_TEST_CASES)
        self._vector_weights = (0.0,) if config.auxiliary == "none" else VECTOR_WEIGHTS
        if config.vector_weight is not None:
            self._vector_weights = (config.vector_weight,)

    def compute_validation_score(self, predictor: DienPredictor) -> float | None:
        """Return the best AUC over the vector weights."""
        held = self.validation_fold.cases
        return float(self._compute_aucs(predictor).max()) if held.has_both_labels() else None

    def tune_parameters(self, predictor: DienPredictor) -> dict[str, Any]:
        held = self.validation_fold.cases
        if not held.has_both_labels():
            return {}
        if held.log.has_impressions:
            logits = predictor.build_scorer(held.log).score_candidates(held.cases, held.items).head
            slope = LogisticRegression().fit(logits, held.labels[:, 0]).coef_[0, 0]
            # The slope stays positive, so that calibration never reverses the ranking.
            return {"slope": self._config.slope or max(float(slope), 1e-3)}
        scores = self._compute_aucs(predictor)
        if len(held.ranked_rows):
            ranks = self._rank_targets(predictor, held, self._vector_weights)
            scores += [_compute_gains(weight_ranks).mean() for weight_ranks in ranks]
        return {"vector_weight": self._vector_weights[scores.argmax()]}

    def iterate_test_folds(self) -> Iterator[Fold[InteractionLog, ClickCases]]:
        if self._test_fold.cases.has_both_labels():
            yield self._test_fold

    def sample_refit_cases(self) -> ClickCases:
        return replace(self._test_fold.cases, ranked_rows=np.zeros(0, int))

    def build_scorers(self, predictor: DienPredictor, cases: ClickCases) -> dict[str, ClickScorer]:
        def score_cases(held: ClickCases) -> ClickScores:
            scores = predictor.build_scorer(held.log).score_candidates(held.cases, held.items)
            (ranks,) = self._rank_targets(predictor, held, [None])
            return ClickScores(predictor.combine_scores(scores), ranks, held.log.has_impressions)

        return {"dien": score_cases}

    def build_baselines(self, fold: Fold[InteractionLog, ClickCases]) -> dict[str, ClickScorer]:
        baselines = DienBaselines(fold.training_data)
        has_rates = fold.cases.log.has_impressions
        return {
            "co-occurrence": partial(_apply_baseline, baselines.score_cooccurrence, False),
            "popularity": partial(_apply_baseline, baselines.score_popularity, has_rates),
        }

    def compute_metrics(self, scorer: ClickScorer, cases: ClickCases) -> pd.DataFrame:
        scores, ranks, are_probabilities = scorer(cases)
        labels = cases.labels[:, 0]
        columns = {
            "auc": pd.Series(_compute_placements(scores, cases.labels), np.flatnonzero(labels)),
            "recall@10": pd.Series(ranks <= 10, cases.ranked_rows, float),
            "ndcg@10": pd.Series(_compute_gains(ranks), cases.ranked_rows),
        }
        if are_probabilities:
            probabilities = scores[:, 0].clip(1e-6, 1 - 1e-6)
            columns["log_loss"] = -np.log(np.where(labels, probabilities, 1 - probabilities))
            columns["calibration_error"] = compute_calibration_error(probabilities, labels)
        return pd.DataFrame(columns, range(len(labels)))

    def build_report(
        self, results: Mapping[str, pd.DataFrame], predictor: DienPredictor
    ) -> TaskReport:
        held = self._test_fold.cases
        split = "the last tenth in time" if self._is_split_by_time else "each user's last"
        negatives = "real impressions" if held.log.has_impressions else "one uniform negative each"
        rows = np.flatnonzero(held.labels[:, 0])[:MAX_CHART_CASES]
        scores = predictor.build_scorer(held.log).score_candidates(
            held.cases[rows], held.items[rows, :1], self._config.history
        )
        chart = build_mean_attention_chart(
            held.log,
            held.cases[rows],
            held.items[rows, 0],
            scores.attended_events[:, 0],
            scores.attention[:, 0],
        )
        return TaskReport(
            f"{len(held.cases):,} events, {split}, with {negatives}; "
            f"{len(held.ranked_rows):,} ranked among {held.is_known_item.sum():,} known items.",
            [chart],
        )

    def build_map_groups(self, tables: Tables) -> MapGroups:
        label = "POI" if self._config.source == "checkins" else "Item"
        return MapGroups("category", {label: tables["items"].set_index("item")["category"]})

    def _compute_aucs(self, predictor: DienPredictor) -> Array:
        """Return the validation AUC for each vector weight."""
        held = self.validation_fold.cases
        scores = predictor.build_scorer(held.log).score_candidates(held.cases, held.items)
        combined = (predictor.combine_scores(scores, weight) for weight in self._vector_weights)
        return np.array([_compute_placements(values, held.labels).mean() for values in combined])

    def _rank_targets(
        self, predictor: DienPredictor, held: ClickCases, vector_weights: Sequence[float | None]
    ) -> list[Array]:
        """Rank as `predict` does, for each weight. A target that is not retrieved has rank inf."""
        scorer = predictor.build_scorer(held.log)
        cases = held.cases[held.ranked_rows]
        excluded_items = held.find_excluded_items(held.ranked_rows)
        candidates, mask = predictor.retrieve_candidates(
            scorer, cases, excluded_items, held.is_known_item, self._config.candidates
        )
        candidate_scores = scorer.score_candidates(cases, candidates)
        is_target = candidates == held.items[held.ranked_rows, :1]
        ranks = []
        for weight in vector_weights:
            scores = np.where(mask, predictor.combine_scores(candidate_scores, weight), -np.inf)
            target_scores = np.where(is_target, scores, -np.inf).max(1)
            ranks.append(np.where(is_target.any(1), compute_ranks(scores, target_scores), np.inf))
        return ranks


def _apply_baseline(
    score_items: Callable[..., Array], are_probabilities: bool, held: ClickCases
) -> ClickScores:
    log = held.log
    width = len(log.items) + len(log.users)
    pair_scores = [
        score_items(log.count_history_items(held.cases[block]), held.items[block])
        for block in iterate_blocks(len(held.cases), width)
    ]
    ranks = [np.zeros(0)]
    for rows in (held.ranked_rows[b] for b in iterate_blocks(len(held.ranked_rows), width)):
        scores = score_items(log.count_history_items(held.cases[rows]))
        target_scores = scores[np.arange(len(rows)), held.items[rows, 0]]
        scores[held.find_excluded_items(rows).nonzero()] = scores[:, ~held.is_known_item] = -np.inf
        ranks.append(compute_ranks(scores, target_scores))
    return ClickScores(
        np.concatenate(pair_scores, dtype=float), np.concatenate(ranks), are_probabilities
    )


def _compute_placements(scores: Array, labels: Array) -> Array:
    """Return for each positive the fraction of negatives below it. Their mean is the AUC."""
    ranks_among_all = stats.rankdata(scores.ravel())[labels.ravel()]
    return (ranks_among_all - stats.rankdata(scores[labels])) / (~labels).sum()


def _compute_gains(ranks: Array) -> Array:
    """Return the NDCG@10 of each rank."""
    return (ranks <= 10) / np.log2(1 + ranks)


TASK = ClickPrediction
