"""Rank the categories of a user's next check-in, or of the long run, with a trained StructRL."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import nn

from learners import LearnerError
from learners.arrays import Array, Tables, iterate_blocks, to_object_array
from learners.charts import Chart
from learners.devices import copy_to_device, move_tensors
from learners.interfaces import ModelOutputs, Predictor, Vectors
from learners.key_index import KeyIndex
from learners.retrieval import build_ranking_frame, select_top_columns
from learners.structrl.charts import build_transition_chart
from learners.structrl.config import StructrlConfig, StructrlOptions
from learners.structrl.data import Moments, VisitLog
from learners.structrl.heads import Heads, MomentTensors
from learners.structrl.neighbours import Neighbours
from learners.structrl.user_encoder import UserEncoder


@dataclass(frozen=True)
class StructrlPredictor(Predictor[StructrlOptions]):
    config: StructrlConfig
    categories: KeyIndex
    encoder: UserEncoder
    head: nn.Module
    neighbours: Neighbours | None

    def predict_batch(
        self, queries: pd.DataFrame | None, histories: Tables, options: StructrlOptions, top: int
    ) -> pd.DataFrame:
        """Rank for each user now or, for a query with a time, from the check-ins before it."""
        visits = VisitLog.from_tables(histories).reindex_categories(self.categories)
        if options.at_time and (queries is None or queries["time"].isna().any()):
            raise LearnerError("at_time needs --input with a user_id and a time in every row.")
        if queries is None:
            return self._rank_for_all(visits, top, options.profile)
        keys = to_object_array(queries["user_id"])
        is_checkin = (queries["time"].notna() & queries["category"].notna()).to_numpy()
        indices = np.zeros(0, int)
        if is_checkin.any():
            visits, indices = visits.insert_checkins(queries[is_checkin])
        moments = visits.get_query_moments(visits.users.get_text_indices(keys), queries)
        moments.end[is_checkin] = indices
        moments = moments if options.at_time else moments.drop_times()
        rows = self._rank_categories(visits, keys, moments, top, options.profile)
        return rows.assign(row=np.repeat(np.arange(len(keys)), min(top, len(self.categories))))

    def compute_outputs(self, histories: Tables) -> ModelOutputs:
        """A user with a single check-in has no transition, and gets no vector."""
        visits = VisitLog.from_tables(histories).reindex_categories(self.categories)
        users = visits.list_active_users(min_event_count=2)
        vectors = self.encoder.encode_moments(visits, visits.get_moments_after(users))
        return ModelOutputs(
            {"User": Vectors(visits.users.keys[users], vectors)},
            {
                "NEXT": self._rank_for_all(visits, self.config.top, is_profile=False),
                "LIKELY": self._rank_for_all(visits, self.config.top, is_profile=True),
            },
        )

    def build_user_chart(self, histories: Tables, user: str) -> Chart:
        title = f"The transition graph of {user}"
        if not (chart := build_transition_chart(VisitLog.from_tables(histories), title, 1)).rows:
            raise LearnerError(f"{user!r} has made no move, or has opted out: name another user.")
        return chart

    @torch.no_grad()
    def score_categories(self, visits: VisitLog, moments: Moments, is_profile: bool) -> Array:
        """Return moments × known categories: the probability of being next, or of a later visit.

        `visits` must be indexed by this predictor's categories.
        """
        device = self.encoder.autoencoder.mean.device
        if not isinstance(self.head, Heads):
            z = copy_to_device(self.encoder.encode_moments(visits, moments), device)
            return self.head(z).softmax(1)[:, :-1].cpu().numpy()
        tensors = move_tensors(MomentTensors.from_moments(visits, moments), device)
        batch = tensors.collate_batch(torch.arange(len(moments), device=device))
        if is_profile:
            assert self.neighbours
            z = copy_to_device(self.encoder.encode_moments(visits, moments), device)
            lifts = copy_to_device(self.neighbours.compute_lifts(visits, moments), device)
            probabilities = self.head.compute_profile_logits(batch, z, lifts).sigmoid().mean(0)
        else:
            has_time = copy_to_device(~np.isnan(moments.time), device)
            probabilities = self.head.compute_next_logits(batch, has_time).softmax(1)
        return probabilities[:, :-1].cpu().numpy()

    def _rank_for_all(self, visits: VisitLog, top: int, is_profile: bool) -> pd.DataFrame:
        moments = visits.get_moments_after(np.arange(len(visits.users)))
        return self._rank_categories(visits, visits.users.keys, moments, top, is_profile)

    def _rank_categories(
        self, visits: VisitLog, user_keys: Array, moments: Moments, top: int, is_profile: bool
    ) -> pd.DataFrame:
        shape = len(moments), min(top, len(self.categories))
        categories, scores = np.zeros(shape, int), np.zeros(shape)
        for block in iterate_blocks(len(moments), get_block_width(self.categories)):
            block_scores = self.score_categories(visits, moments[block], is_profile)
            categories[block], scores[block] = select_top_columns(block_scores, top)
        category_keys = self.categories.keys[categories]
        return build_ranking_frame(("user_id", "category"), user_keys, category_keys, scores)


def get_block_width(categories: KeyIndex) -> int:
    """Return an estimate of the values that scoring one moment holds in memory."""
    return 8 * (len(categories) + 200)
