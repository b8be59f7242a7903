"""Predict the attributes that users have not declared, with a trained DEREK."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy import sparse, special
from torch import Tensor

from learners.arrays import Array, Tables, to_object_array
from learners.derek.attributes import Attribute
from learners.derek.config import DerekConfig, DerekOptions
from learners.derek.data import Ratings, RatingScaler
from learners.derek.filling import Factors
from learners.derek.kernel import KernelModel
from learners.derek.network import DerekNetwork
from learners.interfaces import ModelOutputs, Predictor, Vectors
from learners.key_index import KeyIndex

ABSTENTION = "unknown"
COLUMNS = ["user_id", "attribute", "value", "probability"]


@dataclass(frozen=True)
class InputTransform:
    """Turns stars into the network's inputs."""

    config: DerekConfig
    scaler: RatingScaler
    factors: Factors | None

    def transform_stars(self, stars: sparse.csr_array) -> sparse.csr_array:
        if self.factors:
            stars = self.factors.fill_unrated(stars, self.config.fill, self.config.fill_count)
        return self.scaler.compute_tfidf(stars) if self.config.tfidf else stars


@dataclass(frozen=True)
class DerekPredictor(Predictor[DerekOptions]):
    config: DerekConfig
    attributes: list[Attribute]
    base_rates: Array
    """Those of all attributes' classes, concatenated."""
    transform: InputTransform
    network: DerekNetwork
    kernel: KernelModel | None
    get_mix: Callable[[], Array]

    def predict_batch(
        self, queries: pd.DataFrame | None, histories: Tables, options: DerekOptions, top: int
    ) -> pd.DataFrame:
        """Return a row for each attribute that a user lacks. It abstains for an unknown user."""
        ratings = Ratings.from_tables(histories)
        rows = self._predict_missing(ratings, options)[COLUMNS]
        if queries is None:
            return rows
        keys = to_object_array(queries["user_id"].unique())
        unknown_rows = [
            (user, attribute.name, ABSTENTION, 0.0)
            for user in keys[KeyIndex(ratings.users).get_text_indices(keys) < 0]
            for attribute in self.attributes
        ]
        rows = rows[rows["user_id"].astype(str).isin(keys)]
        return pd.DataFrame([*rows.itertuples(index=False), *unknown_rows], columns=COLUMNS)

    def compute_outputs(self, histories: Tables) -> ModelOutputs:
        """Links are only for the attributes that the config names, and never for an abstention."""
        ratings = Ratings.from_tables(histories)
        stars = self.transform.scaler.scale_ratings(ratings)
        users = np.flatnonzero(np.diff(stars.indptr))
        vectors = self.network.compute_vectors(self.transform.transform_stars(stars[users]))
        rows = self._predict_missing(ratings, self.config)
        rows = rows[rows.pop("is_confident") & rows["attribute"].isin(self.config.attributes)]
        rows.insert(1, "guess", rows["attribute"].astype(str) + " = " + rows["value"].astype(str))
        return ModelOutputs({"User": Vectors(ratings.users[users], vectors)}, {"GUESS": rows})

    def compute_probabilities(self, ratings: Ratings) -> list[Array]:
        """Return users × classes for each attribute. A user without ratings gets the base rates."""
        stars = self.transform.scaler.scale_ratings(ratings)
        sources = [
            self.network.compute_logits(self.transform.transform_stars(stars)),
            *([self.kernel.compute_logits(stars)] if self.kernel else []),
        ]
        class_counts = self.network.class_counts
        return [
            np.where(
                np.diff(stars.indptr)[:, None] > 0, special.softmax(logits @ mix, axis=1), rates
            )
            for logits, mix, rates in zip(
                split_logits(sources, class_counts),
                self.get_mix(),
                np.split(self.base_rates, np.cumsum(class_counts)[:-1]),
                strict=True,
            )
        ]

    def _predict_missing(self, ratings: Ratings, options: DerekOptions) -> pd.DataFrame:
        """Return COLUMNS and `is_confident`, which is false for an abstention."""
        no_values = np.full(len(ratings.users), "")
        is_missing = np.array(
            [ratings.attributes.get(a.name, no_values) == "" for a in self.attributes]
        )
        if not len(users := np.flatnonzero(is_missing.any(0))):
            return pd.DataFrame(columns=[*COLUMNS, "is_confident"]).astype({"is_confident": bool})
        ratings = ratings[users]
        rating_counts = np.diff(self.transform.scaler.scale_ratings(ratings).indptr)
        frames = []
        for attribute, probabilities, mask in zip(
            self.attributes, self.compute_probabilities(ratings), is_missing[:, users], strict=True
        ):
            best = probabilities.max(1)
            is_confident = (rating_counts >= options.min_ratings) & (best >= options.min_confidence)
            is_confident |= options.min_confidence == 0
            columns = {
                "user_id": ratings.users,
                "attribute": attribute.name,
                "value": np.where(
                    is_confident, attribute.classes[probabilities.argmax(1)], ABSTENTION
                ),
                "probability": best,
                "is_confident": is_confident,
            }
            frames.append(pd.DataFrame(columns)[mask])
        return pd.concat(frames).sort_index(kind="stable", ignore_index=True)


def split_logits(sources: list[Tensor], class_counts: list[int]) -> list[Array]:
    """Return users × classes × sources for each attribute, from each source's logits."""
    stacked = torch.stack(sources, dim=2).cpu().numpy().astype(float)
    return np.split(stacked, np.cumsum(class_counts)[:-1], axis=1)
