"""Tokens and TF-IDF terms of papers. Every vocabulary is fitted on the training papers alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from learners import LearnerError
from learners.arrays import Array
from learners.matrices import replace_values
from learners.tokenization import split_words


def split_terms(text: str) -> list[str]:
    """Return the words and bigrams, with the title's twice. Stop words stay: they show style."""
    title, _, abstract = text.partition("\n")
    title_terms, abstract_terms = (
        [*words, *map(" ".join, pairwise(words))] for words in map(split_words, (title, abstract))
    )
    return title_terms + title_terms + abstract_terms


@dataclass(frozen=True)
class Lexicon:
    """TF-IDF over all words and the bigrams of two or more papers, the most frequent first."""

    terms: Array
    idf: Array

    @classmethod
    def fit_texts(cls, texts: Array) -> tuple["Lexicon", sparse.csr_array]:
        """Return the lexicon of `texts`, and their TF-IDF rows."""
        if not any(map(split_words, texts)):
            raise LearnerError("No paper to learn from has a title or abstract: ingest their text.")
        vectorizer = CountVectorizer(analyzer=split_terms, dtype=np.float32)
        counts = sparse.csr_array(vectorizer.fit_transform(texts))
        terms = vectorizer.get_feature_names_out()
        frequencies = np.bincount(counts.indices)
        kept = np.flatnonzero(_is_word(terms) | (frequencies > 1))
        kept = kept[np.argsort(-frequencies[kept], kind="stable")]
        idf = np.log((1 + len(texts)) / (1 + frequencies[kept])) + 1
        lexicon = cls(terms[kept], idf.astype(np.float32))
        return lexicon, lexicon._weight_counts(counts[:, kept])

    def compute_tfidf(self, texts: Array) -> sparse.csr_array:
        return self._weight_counts(sparse.csr_array(self._vectorizer.transform(texts)))

    @cached_property
    def is_word(self) -> Array:
        """False for each term that is a bigram."""
        return _is_word(self.terms)

    @cached_property
    def _vectorizer(self) -> CountVectorizer:
        return CountVectorizer(
            analyzer=split_terms, vocabulary=self.terms.tolist(), dtype=np.float32
        )

    def _weight_counts(self, counts: sparse.csr_array) -> sparse.csr_array:
        counts = counts.sorted_indices()
        return normalize(
            replace_values(counts, (1 + np.log(counts.data)) * self.idf[counts.indices])
        )


def tokenize_texts(texts: Iterable[str], word_indices: dict[str, int], max_length: int) -> Array:
    """Return the indices of each text's first known words, padded with 0."""
    rows = [
        [word_indices[word] for word in split_words(text) if word in word_indices][:max_length]
        for text in texts
    ]
    tokens = np.zeros((len(rows), max([1, *map(len, rows)])), np.int32)
    for target, row in zip(tokens, rows, strict=True):
        target[: len(row)] = row
    return tokens


def _is_word(terms: Array) -> Array:
    return np.array([" " not in term for term in terms])
