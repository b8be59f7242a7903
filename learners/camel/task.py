"""Author identification: learn from earlier papers, and rank the known authors for later ones."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from learners import LearnerError
from learners.arrays import Array, Tables, iterate_blocks
from learners.camel.baselines import CamelBaselines
from learners.camel.config import CamelConfig
from learners.camel.data import AuthorshipCases, Corpus, QueryBatch
from learners.camel.predictor import CamelPredictor
from learners.charts import build_recall_chart
from learners.evaluation import compute_ranks
from learners.interfaces import Fold, MapGroups, Task, TaskReport

METRICS = ["recall@10", "mrr", "auc", "recall@10_of_100"]
MAX_VALIDATION_PAPERS = 2000
MAX_REFIT_PAPERS = 300
MIN_HELD_OUT_PAPERS = 50
"""A last year with fewer papers is held out together with the year before."""
ACTIVITY_WEIGHTS = (0.06, 0.0, 0.02, 0.04, 0.08, 0.11)
VECTOR_WEIGHTS = (3.0, 0.0, 1.0, 2.0, 4.0, 6.0)
"""The values that validation selects from. A tie selects the first."""

type AuthorScorer = Callable[[QueryBatch], Array]


class _PaperSplit(NamedTuple):
    training: Array
    held_out: Array
    description: str


class AuthorIdentification(Task[Corpus, AuthorshipCases, AuthorScorer]):
    gate_metric = "recall@10"
    untested_reason = "No held-out paper has a known author"

    def __init__(self, tables: Tables, config: CamelConfig, seed: int) -> None:
        self._config = config
        self._seed = seed
        self.all_data = corpus = Corpus.from_tables(tables)
        if not corpus.wrote.nnz:
            raise LearnerError("No paper in the graph has an author: ingest papers that list them.")
        rng = np.random.default_rng(seed)
        limit = corpus.get_query_limit()
        training, self._test_papers, self._split_description = _split_papers(
            corpus, np.arange(len(corpus.papers)), rng, config.test_year
        )
        if len(self._test_papers) > limit:
            self._test_papers = np.sort(rng.choice(self._test_papers, limit, replace=False))
        self._test_fold = Fold(*corpus.split_papers(training, self._test_papers))
        training, held_out, _ = _split_papers(corpus, training, rng, None)
        held_out = np.sort(rng.permutation(held_out)[: min(MAX_VALIDATION_PAPERS, limit)])
        self.validation_fold = Fold(*corpus.split_papers(training, held_out))

    def compute_validation_score(self, predictor: CamelPredictor) -> float | None:
        has_cases = len(self.validation_fold.cases.queries)
        return self._compute_gains(predictor, [None])[0] if has_cases else None

    def tune_parameters(self, predictor: CamelPredictor) -> dict[str, Any]:
        cases = self.validation_fold.cases
        settings: dict[str, Any] = {}
        if len(cases.queries) and self._config.profiles and self._config.activity_weight is None:
            gains = self._compute_gains(predictor, ACTIVITY_WEIGHTS)
            settings["activity_weight"] = ACTIVITY_WEIGHTS[np.argmax(gains)]
        if len(cases.queries) and predictor.ranker and self._config.vector_weight is None:
            # The network was trained on the ranker's papers, so only validation can weight it.
            likelihoods = sum(
                _compute_likelihoods(
                    predictor, cases.queries[b], cases.authors[b], settings.get("activity_weight")
                )
                for b in predictor.iterate_query_blocks(cases.queries)
            )
            settings["vector_weight"] = VECTOR_WEIGHTS[np.argmax(likelihoods)]
        return settings

    def iterate_test_folds(self) -> Iterator[Fold[Corpus, AuthorshipCases]]:
        if len(self._test_papers):
            yield self._test_fold

    def sample_refit_cases(self) -> AuthorshipCases:
        corpus = self.all_data
        papers = np.random.default_rng(self._seed).permutation(self._test_papers)[:MAX_REFIT_PAPERS]
        return AuthorshipCases(QueryBatch(corpus.texts, corpus.cites)[papers], corpus.wrote[papers])

    def build_scorers(
        self, predictor: CamelPredictor, cases: AuthorshipCases
    ) -> dict[str, AuthorScorer]:
        scorers: dict[str, AuthorScorer] = {
            "camel": lambda queries: predictor.score_authors(queries.drop_references())
        }
        if predictor.ranker and cases.queries.references.nnz:
            scorers["camel with references"] = predictor.score_authors
        if predictor.ranker:
            scorers["camel vectors alone"] = predictor.score_by_vectors
        return scorers

    def build_baselines(self, fold: Fold[Corpus, AuthorshipCases]) -> dict[str, AuthorScorer]:
        baselines = CamelBaselines(fold.training_data)
        scorers: dict[str, AuthorScorer] = {"TF-IDF vote": baselines.score_text_votes}
        if fold.cases.queries.references.nnz:
            scorers["TF-IDF vote with references"] = baselines.score_text_and_reference_votes
        return scorers | {"popularity": baselines.score_popularity}

    def compute_metrics(self, scorer: AuthorScorer, cases: AuthorshipCases) -> pd.DataFrame:
        rng = np.random.default_rng(self._seed)
        width = cases.queries.references.shape[1] + cases.authors.shape[1]
        metrics = [
            compute_ranking_metrics(scorer(cases.queries[block]), cases.authors[block], rng)
            for block in iterate_blocks(len(cases.queries), width)
        ]
        return pd.DataFrame(np.vstack(metrics), columns=METRICS)

    def select_gate_scorer(self, names: list[str]) -> str:
        return "camel with references" if "camel with references" in names else "camel"

    def build_report(
        self, results: Mapping[str, pd.DataFrame], predictor: CamelPredictor
    ) -> TaskReport:
        corpus = self._test_fold.training_data
        ranks = {name: (1 / frame["mrr"].to_numpy()).round(1) for name, frame in results.items()}
        return TaskReport(
            f"{len(self._test_papers):,} papers {self._split_description}, "
            f"ranked among the {len(corpus.authors):,} authors of {len(corpus.papers):,} others.",
            [build_recall_chart("papers that have a true author", ranks)],
        )

    def build_map_groups(self, tables: Tables) -> MapGroups:
        venues = tables["papers"].set_index("paper")["venues"]
        return MapGroups("venue", {"Paper": venues.map(lambda names: next(iter(names), None))})

    def _compute_gains(
        self, predictor: CamelPredictor, activity_weights: Sequence[float | None]
    ) -> list[float]:
        """Return the vectors' mean discounted gain, which varies less than recall on few papers."""
        cases = self.validation_fold.cases
        queries = predictor.encode_queries(cases.queries)
        author_counts = np.diff(cases.authors.indptr)
        weights = 1 / np.repeat(author_counts, author_counts) / len(queries)
        indexes = map(predictor.build_author_index, activity_weights)
        ranks = (index.rank_targets(queries, cases.authors) for index in indexes)
        return [float(weights @ (1 / np.log2(1 + rank))) for rank in ranks]


def compute_ranking_metrics(
    scores: Array, true_authors: sparse.csr_array, rng: np.random.Generator
) -> Array:
    """Return a row of METRICS for each row of `scores`, which is queries × authors."""
    metrics = []
    for row, authors in zip(
        scores, np.split(true_authors.indices, true_authors.indptr[1:-1]), strict=True
    ):
        ranks = compute_ranks(row, row[authors])
        others = np.delete(row, authors)
        others_above = ranks - compute_ranks(row[authors], row[authors])
        sample = rng.choice(others, min(len(others), max(100 - len(authors), 0)), replace=False)
        sampled_ranks = compute_ranks(np.append(row[authors], sample), row[authors])
        auc = 1 - others_above.mean() / max(len(others), 1)
        metrics.append((np.mean(ranks <= 10), 1 / ranks.min(), auc, np.mean(sampled_ranks <= 10)))
    return np.array(metrics)


def _compute_likelihoods(
    predictor: CamelPredictor,
    queries: QueryBatch,
    true_authors: sparse.csr_array,
    activity_weight: float | None,
) -> Array:
    """Return the log-likelihood for each of VECTOR_WEIGHTS, with and without references."""
    scores = predictor.score_by_vectors(queries, activity_weight)
    targets = true_authors.toarray() / true_authors.sum(1)[:, None]
    likelihoods = np.zeros(len(VECTOR_WEIGHTS))
    for variant in (queries, queries.drop_references()):
        candidates, logits = predictor.score_candidates(variant)
        logits = logits + np.multiply.outer(
            VECTOR_WEIGHTS, np.take_along_axis(scores, candidates, 1)
        )
        terms = special.log_softmax(logits, axis=-1) * np.take_along_axis(targets, candidates, 1)
        likelihoods += terms.sum((1, 2))
    return likelihoods


def _split_papers(
    corpus: Corpus, papers: Array, rng: np.random.Generator, test_year: int | None
) -> _PaperSplit:
    """Hold out the papers from `test_year`, else those of the last years, else a seeded tenth."""
    years = corpus.years[papers]

    def split_at_year(year: float) -> _PaperSplit:
        training = papers[~(years >= year)]
        held_out = corpus.select_predictable(training, papers[years >= year])
        return _PaperSplit(training, held_out, f"from {year:.0f} on")

    if test_year is not None:
        if not len((split := split_at_year(test_year)).held_out):
            raise LearnerError(
                f"No paper from {test_year} on has an author who wrote before it: "
                "set another test_year."
            )
        return split
    best = None
    for split in map(split_at_year, np.unique(years[~np.isnan(years)])[::-1]):
        if len(split.training) < len(papers) / 3 or (
            best and len(best.held_out) >= MIN_HELD_OUT_PAPERS
        ):
            break
        best = split if len(split.held_out) else best
    if best:
        return best
    tenth, training = map(np.sort, np.split(rng.permutation(papers), [len(papers) // 10]))
    held_out = corpus.select_predictable(training, tenth)
    return _PaperSplit(training if len(held_out) else papers, held_out, "of a seeded tenth")


TASK = AuthorIdentification
