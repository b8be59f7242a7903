"""Profile and next-step prediction: learn from each user's first four fifths, and test the rest."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from learners import LearnerError
from learners.arrays import Array, Tables, iterate_blocks
from learners.events import Histories
from learners.interfaces import Fold, MapGroups, Task, TaskReport
from learners.retrieval import select_top_columns
from learners.structrl.baselines import StructrlBaselines
from learners.structrl.charts import build_transition_chart
from learners.structrl.config import StructrlConfig
from learners.structrl.data import Moments, VisitLog
from learners.structrl.predictor import StructrlPredictor, get_block_width

MIN_CHECKINS = 20
MAX_VALIDATION_CASES = 8000
MAX_TEST_CASES = 50_000
MAX_REFIT_CASES = 5000


@dataclass(frozen=True)
class VisitCases:
    visits: VisitLog
    cutoffs: Moments
    """After four fifths of a user's check-ins, of which `remainders` are the rest."""
    remainders: Histories
    steps: Moments
    """Before some of the check-ins in the last fifths."""

    def iterate_moment_blocks(self, moments: Moments) -> Iterator[slice]:
        return iterate_blocks(len(moments), get_block_width(self.visits.categories))


class CategoryScorer(NamedTuple):
    """Both functions return moments × all categories of the cases."""

    score_profile: Callable[[Moments], Array]
    score_next: Callable[[Moments], Array]


class NextActivity(Task[VisitLog, VisitCases, CategoryScorer]):
    gate_metric = "acc@1_told_hour"
    min_improvement = 0.005  # The score varies this much between epochs once it has converged.
    untested_reason = f"No user has {MIN_CHECKINS} check-ins"

    def __init__(self, tables: Tables, config: StructrlConfig, seed: int) -> None:
        self._config = config
        self._seed = seed
        self.all_data = VisitLog.from_tables(tables)
        if not len(self.all_data.list_active_users(min_event_count=2)):
            raise LearnerError("No user has two check-ins, so there is no move to learn from.")
        rng = np.random.default_rng(seed)
        self._test_fold = _hold_out_checkins(self.all_data, MIN_CHECKINS, MAX_TEST_CASES, rng)
        self.validation_fold = _hold_out_checkins(
            self._test_fold.training_data, MIN_CHECKINS * 4 // 5, MAX_VALIDATION_CASES, rng
        )

    def compute_validation_score(self, predictor: StructrlPredictor) -> float | None:
        """Return the next steps' mean log-probability, which varies less than accuracy."""
        cases = self.validation_fold.cases
        score_next = self.build_scorers(predictor, cases)["structrl"].score_next
        total = 0.0
        for steps in (cases.steps[block] for block in cases.iterate_moment_blocks(cases.steps)):
            cells = np.arange(len(steps)), cases.visits.events.category[steps.end]
            total += sum(
                np.log(score_next(m)[cells] + 1e-4).sum() for m in (steps, steps.drop_times())
            )
        return total / (2 * len(cases.steps)) if len(cases.steps) else None

    def iterate_test_folds(self) -> Iterator[Fold[VisitLog, VisitCases]]:
        if len(self._test_fold.cases.cutoffs):
            yield self._test_fold

    def sample_refit_cases(self) -> VisitCases:
        cases = self._test_fold.cases
        stride = -(-len(cases.steps) // MAX_REFIT_CASES)
        return replace(cases, cutoffs=cases.cutoffs[:0], steps=cases.steps[::stride])

    def build_scorers(
        self, predictor: StructrlPredictor, cases: VisitCases
    ) -> dict[str, CategoryScorer]:
        visits = cases.visits.reindex_categories(predictor.categories)
        columns = cases.visits.categories.get_indices(predictor.categories.keys)

        def score_categories(is_profile: bool, moments: Moments) -> Array:
            """A category that the predictor does not know has the score 0."""
            scores = np.zeros((len(moments), len(cases.visits.categories) + 1))
            scores[:, columns] = predictor.score_categories(visits, moments, is_profile)
            return scores

        return {
            "structrl": CategoryScorer(
                partial(score_categories, True), partial(score_categories, False)
            )
        }

    def build_baselines(self, fold: Fold[VisitLog, VisitCases]) -> dict[str, CategoryScorer]:
        baselines = StructrlBaselines(
            fold.training_data, fold.cases.visits, self._config.dimension, self._seed
        )
        functions = {
            "own counts + EASE": baselines.score_own_counts,
            "fitted mix of counts": baselines.score_mixture,
            "random vectors (control)": baselines.score_random_vectors,
            "popularity": baselines.score_popularity,
        }
        return {name: CategoryScorer(function, function) for name, function in functions.items()}

    def compute_metrics(self, scorer: CategoryScorer, cases: VisitCases) -> pd.DataFrame:
        """The rows of the cutoffs come first, then those of the steps."""
        frames = []
        for block in cases.iterate_moment_blocks(cases.cutoffs):
            scores = scorer.score_profile(cases.cutoffs[block])
            before, after = (
                cases.visits.count_categories(histories[block]).toarray() > 0
                for histories in (cases.cutoffs, cases.remainders)
            )
            is_new = after & ~before
            new_precision = _compute_precision(np.where(before, -np.inf, scores), is_new)
            columns = {
                "p@5": _compute_precision(scores, after),
                "new@5": np.where(is_new.any(1), new_precision, np.nan),
            }
            frames.append(pd.DataFrame(columns))
        for steps in (cases.steps[block] for block in cases.iterate_moment_blocks(cases.steps)):
            targets = cases.visits.events.category[steps.end]
            columns = {
                "acc@1": scorer.score_next(steps.drop_times()).argmax(1) == targets,
                self.gate_metric: scorer.score_next(steps).argmax(1) == targets,
            }
            frames.append(pd.DataFrame(columns, dtype=float))
        return pd.concat(frames)

    def build_report(
        self, results: Mapping[str, pd.DataFrame], predictor: StructrlPredictor
    ) -> TaskReport:
        cases = self._test_fold.cases
        protocol = (
            f"The last fifth of {len(cases.cutoffs):,} users' check-ins, "
            f"{len(cases.steps):,} of them."
        )
        detector_accuracy, copy_accuracy = predictor.encoder.detector_accuracy
        if not np.isnan(detector_accuracy):
            protocol += (
                f"\nThe detector is right on {detector_accuracy:.1%} of held-out users' edges; "
                f"copying its input, {copy_accuracy:.1%}."
            )
        return TaskReport(
            protocol, [build_transition_chart(self.all_data, "Everyone's transition graph")]
        )

    def build_map_groups(self, tables: Tables) -> MapGroups:
        visits = self.all_data
        counts = visits.count_categories(visits.get_histories(np.arange(len(visits.users))))
        groups = pd.Series(visits.categories.keys[counts.argmax(axis=1)], visits.users.keys)
        return MapGroups("most visited category", {"User": groups})


def _hold_out_checkins(
    visits: VisitLog, min_checkins: int, max_count: int, rng: np.random.Generator
) -> Fold[VisitLog, VisitCases]:
    """Hold out the last fifth of each user who has `min_checkins` or more."""
    users = visits.list_active_users(min_checkins)
    cutoffs = visits.get_moments_after(users, 0.8)
    remainders = Histories(cutoffs.end, visits.user_starts[users + 1])
    _, held_out = remainders.list_events()
    rows = np.sort(rng.permutation(len(users))[:max_count])
    steps = visits.get_moments_before(np.sort(rng.permutation(held_out)[:max_count]))
    return Fold(
        visits.select_events(np.delete(np.arange(len(visits.events)), held_out)),
        VisitCases(visits, cutoffs[rows], remainders[rows], steps),
    )


def _compute_precision(scores: Array, is_relevant: Array) -> Array:
    """Return each row's precision at 5."""
    return np.take_along_axis(is_relevant, select_top_columns(scores, 5)[0], 1).sum(1) / 5


TASK = NextActivity
