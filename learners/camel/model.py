"""Train Camel: a network that gives vectors, and a ranker that reorders the likeliest authors."""

from collections.abc import Iterator

import numpy as np

from learners.arrays import Array, State, Tables
from learners.camel.config import CamelConfig
from learners.camel.data import Corpus
from learners.camel.encoder import Encoder
from learners.camel.predictor import CamelPredictor
from learners.camel.ranker import Ranker, iterate_ranker_batches
from learners.camel.text import Lexicon
from learners.checkpoint import Checkpoint
from learners.devices import copy_to_device
from learners.interfaces import Epoch, Model
from learners.serialization import dump_matrix, dump_module, load_matrix, load_module


class CamelModel(Model[CamelConfig, Corpus]):
    is_distributed = True

    ranker: Ranker | None = None
    _vectors: tuple[Array, Array] | None = None

    def fit_epochs(self, data: Corpus, checkpoint: Checkpoint) -> Iterator[Epoch]:
        rng = np.random.default_rng(self.seed)
        self.corpus = data
        self.lexicon, self.tfidf = Lexicon.fit_texts(data.texts)
        if self.config.ranker:
            yield from self._fit_ranker(rng)
        self.encoder = Encoder.from_corpus(self.config, data, self.tfidf, self.seed, self.device)
        for loss in self.encoder.fit_epochs(data, self.tfidf, rng, checkpoint):
            self._vectors = None
            yield Epoch(loss)

    def get_state(self) -> State:
        paper_vectors, author_vectors = self._get_vectors()
        return {
            **self.corpus.get_state(),
            **self.encoder.get_state(),
            **(dump_module(self.ranker, "ranker") if self.ranker else {}),
            **dump_matrix(self.tfidf, "rows"),
            "lexicon.terms": self.lexicon.terms,
            "lexicon.weights": self.lexicon.idf,
            "vectors.papers": paper_vectors,
            "vectors.authors": author_vectors,
        }

    def load_state(self, state: State) -> None:
        self.corpus = Corpus.from_state(state)
        self.tfidf = load_matrix(state, "rows")
        self.lexicon = Lexicon(state["lexicon.terms"], state["lexicon.weights"])
        self.encoder = Encoder.from_state(self.config, state, self.device)
        self._vectors = state["vectors.papers"], state["vectors.authors"]
        if "ranker.mean" in state:
            self.ranker = Ranker(len(state["ranker.mean"])).to(self.device)
            load_module(self.ranker, state, "ranker")

    def build_predictor(self, catalog: Tables) -> CamelPredictor:
        parts = self.corpus, self.tfidf, self.lexicon, self.encoder, self.ranker
        return CamelPredictor(self.config, *parts, *self._get_vectors(), catalog)

    def _fit_ranker(self, rng: np.random.Generator) -> Iterator[Epoch]:
        batches = [
            (copy_to_device(features, self.device), copy_to_device(targets, self.device))
            for features, targets in iterate_ranker_batches(
                self.corpus, self.tfidf, self.lexicon, rng
            )
        ]
        # If nobody wrote two papers there are no batches, and the vectors rank alone.
        if batches:
            self.ranker = Ranker(batches[0][0].shape[-1]).to(self.device)
            yield from (Epoch(loss, "ranker") for loss in self.ranker.fit_epochs(batches))

    def _get_vectors(self) -> tuple[Array, Array]:
        """Return the vectors of the corpus's papers and authors, computed once per epoch."""
        if self._vectors is None:
            papers = self.encoder.encode_papers(self.corpus.texts, self.tfidf)
            self._vectors = papers, self.encoder.encode_authors(self.corpus, papers, self.corpus)
        return self._vectors


MODEL = CamelModel
