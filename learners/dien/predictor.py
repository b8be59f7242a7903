"""Score pairs of a user and an item, and recommend items, with a trained DIEN."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from scipy import sparse, special

from learners import LearnerError, devices
from learners.arrays import Array, Tables, to_object_array
from learners.charts import Chart
from learners.dien.batches import ItemTensors, LogTensors
from learners.dien.charts import build_user_attention_chart
from learners.dien.config import DienConfig, DienOptions
from learners.dien.data import Cases, InteractionLog, ItemCatalog
from learners.dien.explanations import add_explanations
from learners.dien.network import DienNetwork
from learners.dien.scoring import CandidateScores, CaseScorer, compute_item_index
from learners.dien.vocabulary import Vocabulary
from learners.events import UNKNOWN
from learners.interfaces import ModelOutputs, Predictor, Vectors
from learners.retrieval import VectorIndex, build_ranking_frame, equalize_norms, select_top_columns

MICROSECONDS_PER_HOUR = 3_600_000_000
PUBLISHED_EXPLANATION_COUNT = 3


@dataclass(frozen=True)
class DienPredictor(Predictor[DienOptions]):
    config: DienConfig
    seed: int
    network: DienNetwork
    vocabulary: Vocabulary
    shift: float | None
    extent: Array
    """The result of `measure_extent` at training time."""
    catalog: ItemCatalog

    def predict_batch(
        self, queries: pd.DataFrame | None, histories: Tables, options: DienOptions, top: int
    ) -> pd.DataFrame:
        """Return the scores of pairs, or the top items of the given users or of all users."""
        log = self._read_log(histories)
        if queries is None:
            return self._recommend_to_all(log, options, top)
        keys = to_object_array(queries["user_id"])
        cases = log.get_current_cases(log.users.get_text_indices(keys))
        # A time is microseconds in UTC, and an offset.
        cases.hour[:] = [
            UNKNOWN if time is None else sum(time) // MICROSECONDS_PER_HOUR % 24
            for time in queries["time"]
        ]
        if queries["item_id"].isna().all():
            return self._recommend_items(log, keys, cases, options, top)
        if queries["item_id"].isna().any():
            raise LearnerError("Some rows have an item_id and some do not: ask them separately.")
        items = self.catalog.index.get_text_indices(queries["item_id"])
        scores = self.build_scorer(log).score_candidates(cases, items[:, None], options.explain)
        rows = pd.DataFrame({"user_id": keys, "item_id": to_object_array(queries["item_id"])})
        rows["score"] = self.combine_scores(scores)[:, 0].astype(float)
        return add_explanations(log, rows, scores.attended_events[:, 0], scores.attention[:, 0])

    def compute_outputs(self, histories: Tables) -> ModelOutputs:
        """Two further coordinates hold an item's popularity and equalize the items' norms."""
        log = self._read_log(histories)
        midpoint, max_norm = self.extent
        scale = self.network.user_scale
        active_users = log.interest_log.list_active_users()
        users = self.build_scorer(log).compute_user_vectors(log.get_current_cases(active_users))
        suffix = np.tile(np.array([1, 0], np.float32), (len(users), 1))
        user_vectors = np.hstack([(users / scale).cpu().numpy(), suffix])
        vectors, bias = self._item_index.vectors.cpu().numpy(), self._item_index.bias.cpu().numpy()
        items = equalize_norms(np.column_stack([vectors, (bias - midpoint) / scale]), max_norm)
        features = self._item_tensors
        has_vector = ((features.ids + features.categories + features.titles.lengths) > 0)[
            :-1
        ].numpy()
        is_poi = self.config.source == "checkins"
        explain = self.config.explain or PUBLISHED_EXPLANATION_COUNT
        options = self.config.model_copy(update={"explain": explain})
        return ModelOutputs(
            {
                "User": Vectors(log.users.keys[active_users], user_vectors),
                "POI" if is_poi else "Item": Vectors(
                    self.catalog.index.keys[has_vector], items[has_vector]
                ),
            },
            {
                "RECOMMENDS_POI" if is_poi else "RECOMMENDS": self._recommend_to_all(
                    log, options, self.config.top
                )
            },
        )

    def build_user_chart(self, histories: Tables, user: str) -> Chart:
        log = self._read_log(histories)
        best = self._recommend_to_all(log, self.config, 1)
        if best.empty or not len(log.interest_log.events):
            raise LearnerError(f"{user!r} has no history, or has opted out: name another user.")
        items = self.catalog.index.get_indices(best["item_id"])
        scores = self.build_scorer(log).score_candidates(
            log.get_current_cases(np.zeros(1, int)), items[:, None], self.config.history
        )
        return build_user_attention_chart(
            log, user, items[0], scores.attended_events[0, 0], scores.attention[0, 0]
        )

    def build_scorer(self, log: InteractionLog) -> CaseScorer:
        """Return a scorer for cases of `log`, whose items must be those of the catalog."""
        tensors = LogTensors.from_log(log, self.vocabulary, self._item_tensors)
        return CaseScorer(self.network, devices.store_dataset(tensors, self.network.ids.device)[0])

    def combine_scores(self, scores: CandidateScores, vector_weight: float | None = None) -> Array:
        """Return click probabilities if the training log had impressions, and otherwise logits."""
        if self.shift is not None:
            return special.expit((self.config.slope or 1) * scores.head + self.shift)
        weight = (self.config.vector_weight or 0) if vector_weight is None else vector_weight
        return (1 - weight) * scores.head + weight * scores.vector

    def retrieve_candidates(
        self,
        scorer: CaseScorer,
        cases: Cases,
        excluded_items: sparse.csr_array,
        is_allowed: Array,
        count: int,
    ) -> tuple[Array, Array]:
        """Return each case's `count` best items by vector, and a mask that is false for padding."""
        bias = self._item_index.bias
        bias = bias.masked_fill(devices.copy_to_device(~is_allowed, bias.device), -torch.inf)
        candidates, scores = replace(self._item_index, bias=bias).find_top_items(
            scorer.compute_user_vectors(cases), count, excluded_items
        )
        return candidates, scores > -np.inf

    @cached_property
    def _item_tensors(self) -> ItemTensors:
        return ItemTensors.from_encoded(self.vocabulary.encode_items(self.catalog))

    @cached_property
    def _item_index(self) -> VectorIndex:
        return compute_item_index(self.network, self._item_tensors)

    def _read_log(self, histories: Tables) -> InteractionLog:
        return InteractionLog.from_tables(histories, self.catalog, self.config, self.seed)

    def _recommend_to_all(
        self, log: InteractionLog, options: DienOptions, top: int
    ) -> pd.DataFrame:
        cases = log.get_current_cases(np.arange(len(log.users)))
        return self._recommend_items(log, log.users.keys, cases, options, top)

    def _recommend_items(
        self, log: InteractionLog, user_keys: Array, cases: Cases, options: DienOptions, top: int
    ) -> pd.DataFrame:
        scorer = self.build_scorer(log)
        candidates, mask = self.retrieve_candidates(
            scorer,
            cases,
            log.count_seen_items()[np.full(len(cases), UNKNOWN) if options.repeats else cases.user],
            self.catalog.table["eligible"].to_numpy(bool),
            max(top, options.candidates),
        )
        scores = scorer.score_candidates(cases, candidates, options.explain)
        best, best_scores = select_top_columns(
            np.where(mask, self.combine_scores(scores), -np.inf), top
        )
        item_keys = self.catalog.index.keys[np.take_along_axis(candidates, best, 1)]
        rows = build_ranking_frame(("user_id", "item_id"), user_keys, item_keys, best_scores)
        cells = np.nonzero(best_scores > -np.inf)[0], best[best_scores > -np.inf]
        return add_explanations(
            log,
            rows[["user_id", "item_id", "score", "rank"]],
            scores.attended_events[cells],
            scores.attention[cells],
        )
