"""Attribute inference, in five folds over users. A fold's model sees nothing of its test users."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from learners import LearnerError
from learners.arrays import Array, Tables
from learners.charts import Chart
from learners.derek import baselines, metrics
from learners.derek.attributes import (
    MISSING,
    Attribute,
    encode_labels,
    fit_attributes,
    is_class_like,
)
from learners.derek.config import DerekConfig
from learners.derek.data import Ratings, RatingScaler
from learners.derek.predictor import DerekPredictor
from learners.interfaces import Fold, MapGroups, Task, TaskReport
from learners.key_index import hash_keys

FOLD_COUNT = 5
MIN_USERS = 10
MAX_REFIT_USERS = 2000
MAX_CHART_CLASSES = 8

type AttributeScorer = Callable[[Ratings], list[tuple[Attribute, Array]]]
"""Returns each attribute with users × classes of probabilities."""


class AttributeInference(Task[Ratings, Array, AttributeScorer]):
    """A fold's cases are the indices of its test users."""

    gate_metric = "accuracy_sum"

    def __init__(self, tables: Tables, config: DerekConfig, seed: int) -> None:
        ratings = Ratings.from_tables(tables)
        ratings = ratings[np.flatnonzero(np.diff(ratings.values.indptr))]
        names = config.attributes or [
            name for name, values in ratings.attributes.items() if is_class_like(name, values)
        ]
        if not names:
            raise LearnerError(
                "No attribute of the users with ratings has few enough values to be classes: "
                "name one with --set attributes=NAME."
            )
        for name in names:
            if (
                np.count_nonzero(ratings.attributes.get(name, np.zeros(0, object)) != "")
                < MIN_USERS
            ):
                raise LearnerError(
                    f"Fewer than {MIN_USERS} users with ratings have {name!r}: "
                    "check its spelling, or ingest more."
                )
        self.all_data = replace(
            ratings, attributes={name: ratings.attributes[name] for name in names}
        )
        self._config = config
        self._source = tables["ratings"]["source"].iloc[0]
        self._folds = assign_folds(ratings.users)
        self._c_values: dict[str, float] = {}
        # Every user is some fold's test user, so nothing is validated: the first fit is fold 0's.
        self.validation_fold = self._build_fold(0)

    def tune_parameters(self, predictor: DerekPredictor) -> dict[str, Any]:
        """Fix the source, so that a run keeps it whatever is ingested later."""
        return {"source": self._source}

    def iterate_test_folds(self) -> Iterator[Fold[Ratings, Array]]:
        for index in np.unique(self._folds):
            yield self._build_fold(index) if index else self.validation_fold

    def sample_refit_cases(self) -> Array:
        return np.arange(0, len(self._folds), -(-len(self._folds) // MAX_REFIT_USERS))

    def build_scorers(self, predictor: DerekPredictor, cases: Array) -> dict[str, AttributeScorer]:
        return {
            "derek": lambda ratings: list(
                zip(predictor.attributes, predictor.compute_probabilities(ratings), strict=True)
            )
        }

    def build_baselines(self, fold: Fold[Ratings, Array]) -> dict[str, AttributeScorer]:
        attributes = fit_attributes(fold.training_data)
        labels = list(zip(attributes, encode_labels(attributes, fold.training_data).T, strict=True))
        scaler = RatingScaler.from_ratings(fold.training_data)

        def score_logistic(ratings: Ratings) -> list[tuple[Attribute, Array]]:
            inputs, queries = (
                scaler.compute_tfidf(scaler.scale_ratings(part))
                for part in (fold.training_data, ratings)
            )
            scores = []
            for attribute, column in labels:
                training = (
                    inputs[column != MISSING],
                    column[column != MISSING],
                    len(attribute.classes),
                )
                if attribute.name not in self._c_values:  # Only the first fold tunes it.
                    self._c_values[attribute.name] = baselines.tune_regularization(*training)
                c = self._c_values[attribute.name]
                scores.append((attribute, baselines.predict_logistic(*training, queries, c)))
            return scores

        def score_majority(ratings: Ratings) -> list[tuple[Attribute, Array]]:
            return [
                (
                    a,
                    baselines.predict_base_rates(
                        y[y != MISSING], len(a.classes), len(ratings.users)
                    ),
                )
                for a, y in labels
            ]

        return {"logistic regression": score_logistic, "majority class": score_majority}

    def compute_metrics(self, scorer: AttributeScorer, cases: Array) -> pd.DataFrame:
        """Return a row for each attribute that a user has declared."""
        ratings = self.all_data[cases]
        frames = []
        for attribute, probabilities in scorer(ratings):
            declared = ratings.attributes[attribute.name]
            labels = attribute.encode_values(declared)
            # A value that is not in the training data is still a label, and is predicted wrongly.
            true_values = np.where(labels != MISSING, attribute.classes[labels], declared)
            frame = metrics.build_prediction_frame(true_values, attribute.classes, probabilities)
            frames.append(frame.assign(attribute=attribute.name, user=cases)[true_values != ""])
        return pd.concat(frames)

    def collect_metrics(self, results: pd.DataFrame) -> dict[str, Array]:
        """Return each user's contribution to the accuracy sum, so its error is over users."""
        by_attribute = results.groupby("attribute", sort=False)
        accuracies = by_attribute["is_correct"]
        deviations = (results["is_correct"] - accuracies.transform("mean")) / accuracies.transform(
            "size"
        )
        by_user = deviations.groupby(results["user"].to_numpy()).sum().to_numpy(float)
        log_losses = (
            metrics.compute_attribute_metrics(rows)["log_loss"] for _, rows in by_attribute
        )
        return {
            "accuracy_sum": accuracies.mean().sum() + by_user * len(by_user),
            "log_loss_sum": np.array([sum(log_losses)]),
        }

    def build_report(
        self, results: Mapping[str, pd.DataFrame], predictor: DerekPredictor
    ) -> TaskReport:
        threshold = self._config.min_confidence
        predictions = dict(iter(results["derek"].groupby("attribute", sort=False)))
        attribute_rows = [
            {"attribute": name, "scorer": scorer, **metrics.compute_attribute_metrics(rows)}
            for scorer, frame in results.items()
            for name, rows in frame.groupby("attribute")
        ]
        class_rows = [
            {"attribute": name, **row}
            for name, rows in predictions.items()
            for row in metrics.compute_class_metrics(rows, threshold)
        ]
        return TaskReport(
            f"Five folds over {results['derek']['user'].nunique():,} users, "
            f"for {', '.join(predictions)}.",
            _build_charts(predictions, class_rows),
            {
                "By attribute": sorted(attribute_rows, key=itemgetter("attribute")),
                f"Errors per class, answering from a confidence of {threshold:g}": class_rows,
            },
        )

    def build_map_groups(self, tables: Tables) -> MapGroups:
        name, values = min(self.all_data.attributes.items(), key=lambda item: len(set(item[1])))
        return MapGroups(
            f"declared {name}", {"User": pd.Series(values, self.all_data.users)[values != ""]}
        )

    def _build_fold(self, index: int) -> Fold[Ratings, Array]:
        return Fold(
            self.all_data[np.flatnonzero(self._folds != index)],
            np.flatnonzero(self._folds == index),
        )


def assign_folds(users: Array) -> Array:
    """Return each id modulo 5 if the ids are numbers that fill the folds, and otherwise a hash."""
    if all(str(key).isdecimal() for key in users):
        folds = np.array([int(str(key)[-1]) % FOLD_COUNT for key in users])
        if np.bincount(folds, minlength=FOLD_COUNT).min() > len(users) / 10:
            return folds
    return np.argsort(np.argsort(hash_keys(users))) % FOLD_COUNT


def _build_charts(
    predictions: dict[str, pd.DataFrame], class_rows: list[dict[str, Any]]
) -> list[Chart]:
    points = [
        (name, *point)
        for name, rows in predictions.items()
        for point in metrics.compute_reliability_curve(rows)
    ]
    largest_first = sorted(class_rows, key=lambda row: (row["attribute"], -row["users"]))
    bars = [
        (name, f"{name} = {row['class']}", 1 - row["recall"])
        for name, rows in groupby(largest_first, itemgetter("attribute"))
        for row in islice(rows, MAX_CHART_CLASSES)
    ]
    return [
        Chart(
            "calibration",
            "Calibration",
            "On the dashed line, a guess is right as often as its probability says.",
            "stated probability",
            "share right",
            points,
        ),
        Chart(
            "bars",
            "Errors per class",
            "For the largest classes, the share of users whose likeliest value is another.",
            "",
            "share missed",
            bars,
        ),
    ]


TASK = AttributeInference
