"""The baselines that Camel is compared with, fitted on the same papers."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer
from sklearn.preprocessing import normalize

from learners.arrays import Array
from learners.camel.data import Corpus, QueryBatch
from learners.tokenization import split_words


class CamelBaselines:
    """Each scorer returns queries × authors."""

    def __init__(self, corpus: Corpus) -> None:
        self._paper_counts = corpus.wrote.sum(0)
        self._authorships = corpus.weight_authorships()
        self._vectorizer = TfidfVectorizer(
            analyzer=_split_content_words, sublinear_tf=True, dtype=np.float32
        )
        self._term_papers = sparse.csr_array(self._vectorizer.fit_transform(corpus.texts).T)

    def score_popularity(self, queries: QueryBatch) -> Array:
        return np.tile(self._paper_counts, (len(queries), 1))

    def score_text_votes(self, queries: QueryBatch) -> Array:
        """Return Σ 0.5^(age / 4) · cos³ over the author's papers."""
        cosines = sparse.csr_array(self._vectorizer.transform(queries.texts)) @ self._term_papers
        return (cosines.power(3) @ self._authorships).toarray()

    def score_text_and_reference_votes(self, queries: QueryBatch) -> Array:
        """Add the same sum over the cited papers, with each of the two scaled to a maximum of 1."""
        reference_votes = (queries.references @ self._authorships).toarray()
        return normalize(self.score_text_votes(queries), "max") + normalize(reference_votes, "max")


def _split_content_words(text: str) -> list[str]:
    words = split_words(text)
    return [word for word in words if word not in ENGLISH_STOP_WORDS] or words
