"""Rank the known authors for papers, with a trained Camel."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from scipy import sparse, special
from torch import Tensor

from learners import LearnerError
from learners.arrays import Array, Tables, iterate_blocks, to_object_array
from learners.camel.config import CamelConfig
from learners.camel.data import Corpus, QueryBatch, build_paper_texts
from learners.camel.encoder import Encoder
from learners.camel.evidence import EvidenceIndex
from learners.camel.ranker import Ranker
from learners.camel.text import Lexicon
from learners.devices import copy_to_device
from learners.interfaces import ModelOutputs, Predictor, Vectors
from learners.key_index import KeyIndex
from learners.matrices import build_incidence_matrix, index_distinct_keys
from learners.retrieval import VectorIndex, build_ranking_frame, equalize_norms, select_top_columns
from learners.spec import PredictOptions

DEFAULT_ACTIVITY_WEIGHT = 0.06
DEFAULT_VECTOR_WEIGHT = 3.0
"""These two apply where there are no validation cases to select them on."""


@dataclass(frozen=True)
class CamelPredictor(Predictor[PredictOptions]):
    config: CamelConfig
    corpus: Corpus
    """The training corpus, with its TF-IDF rows in `tfidf`."""
    tfidf: sparse.csr_array
    lexicon: Lexicon
    encoder: Encoder
    ranker: Ranker | None
    paper_vectors: Array
    author_vectors: Array
    catalog: Tables
    """The current papers and affiliations, or only the current authors, or nothing offline."""

    def predict_batch(
        self, queries: pd.DataFrame | None, histories: Tables, options: PredictOptions, top: int
    ) -> pd.DataFrame:
        """By default the queries are the stored papers without authors."""
        if queries is None and not self.catalog:
            raise LearnerError("There is no graph here to find papers in: give some with --input.")
        table = queries
        if table is None:
            papers = self.catalog["papers"]
            table = papers[papers["anonymous"].astype(bool)].rename(columns={"paper": "id"})
        references = build_incidence_matrix(
            table["references"], self._paper_index, as_text=queries is not None
        )
        batch = QueryBatch(build_paper_texts(table), references)
        shape = len(batch), min(top, len(self.corpus.authors))
        authors, scores = np.zeros(shape, int), np.zeros(shape)
        for block in self.iterate_query_blocks(batch):
            block_scores = np.where(
                self._is_author_current, self.score_authors(batch[block]), -np.inf
            )
            authors[block], scores[block] = select_top_columns(block_scores, top)
        rows = build_ranking_frame(
            ("paper_id", "author_id"),
            to_object_array(table["id"]),
            self.corpus.authors[authors],
            scores,
        )
        return rows if self.ranker is None else rows.assign(score=rows["score"].clip(0))

    def compute_outputs(self, histories: Tables) -> ModelOutputs:
        """Two further coordinates hold an author's activity and equalize the authors' norms."""
        current = Corpus.from_tables(self.catalog)
        rows = self._paper_index.get_indices(current.papers)
        papers = self.paper_vectors[rows]
        if (is_new := (rows < 0) | (self.corpus.texts[rows] != current.texts)).any():
            papers[is_new] = self._encode_texts(current.texts[is_new])
        activity = self.compute_activity(self.corpus)
        authors = equalize_norms(
            np.column_stack(
                [
                    self.encoder.encode_authors(current, papers, self.corpus),
                    self.compute_activity(current),
                ]
            ),
            np.hypot(np.linalg.norm(self.author_vectors, axis=1), activity).max(),
        )
        has_vector = papers.any(1)
        suffix = np.tile(np.array([activity.any(), 0], np.float32), (len(papers), 1))
        return ModelOutputs(
            {
                "Author": Vectors(current.authors, authors),
                "Paper": Vectors(
                    current.papers[has_vector], np.hstack([papers, suffix])[has_vector]
                ),
            },
            {"LIKELY_AUTHOR": self.predict_batch(None, histories, self.config, self.config.top)},
        )

    def score_authors(self, queries: QueryBatch) -> Array:
        """Return queries × known authors. The ranker's candidates score above all other authors."""
        scores = self.score_by_vectors(queries)
        if self.ranker is None:
            return scores
        candidates, logits = self.score_candidates(queries)
        weight = self.config.vector_weight
        vector_scores = np.take_along_axis(scores, candidates, axis=1)
        logits += (DEFAULT_VECTOR_WEIGHT if weight is None else weight) * vector_scores
        scores -= scores.max(1, keepdims=True) + 1
        np.put_along_axis(scores, candidates, special.softmax(logits, axis=1), axis=1)
        return scores

    def score_by_vectors(self, queries: QueryBatch, activity_weight: float | None = None) -> Array:
        """Return f(v)·q_u plus activity, which ranks authors as the published vectors do."""
        index = self.build_author_index(activity_weight)
        return index.compute_scores(self.encode_queries(queries)).cpu().numpy()

    @torch.no_grad()
    def score_candidates(self, queries: QueryBatch) -> tuple[Array, Array]:
        """Return each query's candidate authors, and the ranker's logits for them."""
        assert self.ranker is not None
        similarities = self._evidence.compute_similarities(
            self.lexicon.compute_tfidf(queries.texts)
        )
        candidates, features = self._evidence.build_candidates(similarities, queries.references)
        return candidates, self.ranker(copy_to_device(features, self.encoder.device)).cpu().numpy()

    def encode_queries(self, queries: QueryBatch) -> Tensor:
        return copy_to_device(self._encode_texts(queries.texts), self.encoder.device)

    def build_author_index(self, activity_weight: float | None = None) -> VectorIndex:
        """Return the known authors' vectors on the device, with their activity as the bias."""
        bias = copy_to_device(
            self.compute_activity(self.corpus, activity_weight), self.encoder.device
        )
        return VectorIndex(self._author_tensor, bias.float())

    def compute_activity(self, corpus: Corpus, weight: float | None = None) -> Array:
        """Return the score of each author of `corpus` for having written many recent papers."""
        if weight is None:
            weight = self.config.activity_weight
        if weight is None:
            weight = DEFAULT_ACTIVITY_WEIGHT * self.config.profiles
        known, logs = (np.log(c.weight_authorships().sum(0) + 0.2) for c in (self.corpus, corpus))
        return weight * (logs - (known.min() + known.max()) / 2)

    def iterate_query_blocks(self, queries: QueryBatch) -> Iterator[slice]:
        return iterate_blocks(len(queries), sum(self.corpus.wrote.shape))

    def _encode_texts(self, texts: Array) -> Array:
        return self.encoder.encode_papers(texts, self.lexicon.compute_tfidf(texts))

    @cached_property
    def _is_author_current(self) -> Array:
        """False for a known author who has since left the graph or opted out."""
        if not self.catalog:
            return np.ones(len(self.corpus.authors), bool)
        if "authors" in self.catalog:
            current = KeyIndex(self.catalog["authors"]["author"])
        else:
            current = index_distinct_keys(self.catalog["papers"]["authors"])
        return current.get_indices(self.corpus.authors) >= 0

    @cached_property
    def _paper_index(self) -> KeyIndex:
        return KeyIndex(self.corpus.papers)

    @cached_property
    def _author_tensor(self) -> Tensor:
        return copy_to_device(self.author_vectors, self.encoder.device).float()

    @cached_property
    def _evidence(self) -> EvidenceIndex:
        return EvidenceIndex(self.corpus, self.tfidf, self.lexicon.is_word)
