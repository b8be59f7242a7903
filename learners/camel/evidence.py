"""Candidate authors for a query paper, and their features for the ranker.

Training papers vote for their authors by their similarity to the query: in phrases, in single words
and in references. Votes are also propagated to co-authors and along citations.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from learners.arrays import Array
from learners.camel.data import Corpus
from learners.matrices import get_row_indices, replace_values, select_entries
from learners.retrieval import select_top_columns

CANDIDATE_COUNT = 200
VOTER_COUNT = 256
"""The nearest papers, which alone vote."""
MAX_TEAM_SIZE = 50
"""Co-authorship in a longer byline is weak evidence, and costs its length squared."""


class TextSimilarities(NamedTuple):
    """Of queries to the papers and to the authors' vocabularies, and the nearest of each."""

    phrase_cosines: Array
    word_cosines: Array
    coverage: Array
    phrase_voters: sparse.csr_array
    word_voters: sparse.csr_array
    coverage_votes: sparse.csr_array


class EvidenceIndex:
    def __init__(self, corpus: Corpus, tfidf: sparse.csr_array, is_word: Array) -> None:
        """`tfidf` holds the papers' terms, and `is_word` marks those that are not bigrams."""
        wrote = corpus.wrote
        cites = corpus.cites
        self._corpus = corpus
        self._cited_by = cites.T.tocsr()
        self._recent = corpus.weight_authorships()
        self._latest = corpus.weight_authorships(1.5)
        self._author_papers = self._recent.T.tocsr()
        self._activity = self._recent.sum(0)
        self._author_venues = self._author_papers @ corpus.venues

        self._word_columns = np.flatnonzero(is_word)
        words = normalize(tfidf[:, self._word_columns])
        self._terms = tfidf.T.tocsr()
        self._words = words.T.tocsr()
        # The root makes a word count less each time that an author uses it again.
        self._vocabulary = (self._author_papers @ words).sqrt().T.tocsr()
        self._profile_norms = sparse.linalg.norm(self._author_papers @ tfidf, axis=1) + 1e-6

        team_sizes = wrote.sum(1)[get_row_indices(wrote)]
        positions = corpus.positions.data
        self._shared, self._first, self._last = (
            replace_values(wrote, self._recent.data * fraction)
            for fraction in (1 / team_sizes, positions == 1, positions == team_sizes)
        )
        small_teams = select_entries(wrote, team_sizes <= MAX_TEAM_SIZE)
        coauthorships = (self._shared * small_teams).T @ small_teams
        coauthorships = (coauthorships - sparse.diags_array(coauthorships.diagonal())).tocsr()
        self._to_coauthors = normalize(coauthorships, "l1")
        self._from_coauthors = self._to_coauthors.T.tocsr()

        self._reference_idf = np.log((len(corpus.papers) + 2) / (cites.sum(0) + 1))
        self._coupling = normalize(self._weight_by_idf(cites)).T.tocsr()
        self._author_features = self._compute_author_features()

    def compute_similarities(self, tfidf: sparse.csr_array) -> TextSimilarities:
        """Compute the costly part, which does not depend on the queries' references."""
        words = normalize(tfidf[:, self._word_columns])
        phrase_cosines, word_cosines = (
            (tfidf @ self._terms).toarray(),
            (words @ self._words).toarray(),
        )
        coverage = (words @ self._vocabulary).toarray()
        voters = (
            _select_voters(phrase_cosines, 3),
            _select_voters(word_cosines, 3),
            _select_voters(coverage / self._activity**0.25, 4),
        )
        return TextSimilarities(phrase_cosines, word_cosines, coverage, *voters)

    def build_candidates(
        self, text: TextSimilarities, references: sparse.csr_array
    ) -> tuple[Array, Array]:
        """Return queries × candidates of author indices, and the same with an axis of features."""
        phrase_cosines, word_cosines, coverage, voters, word_voters, coverage_votes = text
        coupling = normalize(self._weight_by_idf(references)) @ self._coupling
        cited = normalize(self._weight_by_idf(references).power(2), "l1")
        phrase_votes, word_votes, citation_votes, coupling_votes = (
            papers @ self._recent
            for papers in (voters, word_voters, cited, normalize(coupling.power(2), "l1"))
        )
        direct = (phrase_votes, word_votes, coverage_votes, citation_votes, coupling_votes)
        propagated = [vote @ self._from_coauthors for vote in direct]
        retrieval_scores = (
            phrase_votes + word_votes + 3 * coverage_votes + 2 * citation_votes + coupling_votes
        )
        retrieval_scores = (retrieval_scores + propagated[0] + propagated[3] / 2).toarray()
        candidates, _ = select_top_columns(
            retrieval_scores + 1e-9 * self._activity, CANDIDATE_COUNT
        )

        def gather_candidates(scores: sparse.csr_array) -> Array:
            return np.take_along_axis(scores.toarray(), candidates, axis=1)

        votes = [
            *direct,
            *propagated,
            *(voters @ role for role in (self._latest, self._shared, self._first, self._last)),
            phrase_votes @ self._to_coauthors,
            voters @ self._corpus.cites @ self._recent,
            voters @ self._cited_by @ self._recent,
            normalize(cited @ self._cited_by, "l1") @ self._recent,
            normalize(
                replace_values(
                    cited, cited.data * phrase_cosines[get_row_indices(cited), cited.indices] ** 2
                ),
                "l1",
            )
            @ self._recent,
        ]
        roles = (self._corpus.wrote, self._latest, self._first)
        activity = self._activity[candidates]
        covered = np.take_along_axis(coverage, candidates, axis=1)
        pooling = _CandidatePooling(self._author_papers, candidates)
        venues = (voters @ self._corpus.venues).toarray()
        features = [
            *(np.log1p(300 * gather_candidates(vote)) for vote in votes),
            *(np.log1p(gather_candidates(references @ role)) for role in roles),
            gather_candidates(references @ self._recent) / activity,
            _CandidatePooling(self._author_venues, candidates).sum_scores(venues) / activity,
            covered,
            covered / np.sqrt(activity),
            pooling.sum_scores(phrase_cosines) / self._profile_norms[candidates],
            pooling.sum_scores(word_cosines) / activity,
            *(
                pooling.find_max_score(similarity)
                for similarity in (phrase_cosines, word_cosines, coupling.toarray())
            ),
            pooling.find_max_score(phrase_cosines, weighted=True),
            phrase_cosines.max(1, keepdims=True),
            np.log1p(references.sum(1))[:, None],
        ]
        stacked = np.stack(np.broadcast_arrays(*features), axis=-1, dtype=np.float32)
        return candidates, np.concatenate([stacked, self._author_features[candidates]], axis=-1)

    def _weight_by_idf(self, references: sparse.csr_array) -> sparse.csr_array:
        return replace_values(references, self._reference_idf[references.indices])

    def _compute_author_features(self) -> Array:
        """Return how much each author wrote, when, at which byline position, and with whom."""
        corpus = self._corpus
        career = corpus.ages[self._author_papers.indices], self._author_papers.indptr[:-1]
        roles = (corpus.wrote, self._recent, self._latest, self._shared, self._first, self._last)
        features = [
            *(role.sum(0) for role in roles),
            np.minimum.reduceat(*career),
            np.maximum.reduceat(*career),
            (corpus.ages == 0) @ corpus.wrote,
            corpus.cites.sum(0) @ self._recent,
            np.diff(self._to_coauthors.indptr),
            self._to_coauthors @ self._latest.sum(0),
        ]
        return np.log1p(np.stack(features, axis=1), dtype=np.float32)


class _CandidatePooling:
    """Pools a query's scores over each candidate's own papers, or venues."""

    def __init__(self, candidate_rows: sparse.csr_array, candidates: Array) -> None:
        self._rows = candidate_rows[candidates.ravel()]
        self._shape = candidates.shape
        self._candidate_indices = get_row_indices(self._rows)
        self._cells = self._candidate_indices // candidates.shape[1], self._rows.indices

    def sum_scores(self, scores: Array) -> Array:
        values = scores[self._cells] * self._rows.data
        return np.bincount(self._candidate_indices, values, self._rows.shape[0]).reshape(
            self._shape
        )

    def find_max_score(self, scores: Array, weighted: bool = False) -> Array:
        values = scores[self._cells] * (self._rows.data if weighted else 1)
        return np.maximum.reduceat(values, self._rows.indptr[:-1]).reshape(self._shape)


def _select_voters(similarity: Array, power: int) -> sparse.csr_array:
    """Return each row's nearest columns, which divide one vote by a power of their similarity."""
    nearest, values = select_top_columns(similarity, VOTER_COUNT)
    starts = np.arange(len(nearest) + 1) * nearest.shape[1]
    votes = sparse.csr_array((values.ravel() ** power, nearest.ravel(), starts), similarity.shape)
    return normalize(votes, "l1")
