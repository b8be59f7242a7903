"""Link prediction: hide links of the first step's type, and rank their targets by cosine."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from learners import LearnerError
from learners.arrays import Array, Tables, iterate_blocks
from learners.charts import build_recall_chart
from learners.evaluation import compute_ranks
from learners.interfaces import Fold, Task, TaskReport
from learners.matrices import count_pairs
from learners.metapath import Step
from learners.metapath2vec.config import Metapath2vecConfig
from learners.metapath2vec.data import Heterograph
from learners.metapath2vec.predictor import Metapath2vecPredictor

TEST_FRACTION = 0.5
VALIDATION_FRACTION = 0.2
MAX_TEST_CASES = 10_000
MAX_VALIDATION_CASES = 2000
MAX_HUB_DEGREE = 2000
"""Counting paths skips nodes with more neighbours, which are uninformative and costly."""


@dataclass(frozen=True)
class LinkCases:
    sources: Array
    targets: Array
    known_links: sparse.csr_array
    """Cases × target nodes that are excluded from the ranking."""


type LinkRanker = Callable[[LinkCases], Array]
"""Returns the rank of each case's target."""


class LinkPrediction(Task[Heterograph, LinkCases, LinkRanker]):
    gate_metric = "recall@10"
    ungated_baselines = ("counting paths",)  # It gives no vectors, so it cannot replace the model.
    untested_reason = "No link could be held out"

    def __init__(self, tables: Tables, config: Metapath2vecConfig, seed: int) -> None:
        self.all_data = graph = Heterograph.from_tables(tables, config)
        for (start, relationship, end), matrix in graph.relations.items():
            if not matrix.nnz:
                raise LearnerError(
                    f"No {relationship} from {start} to {end} is left to walk: "
                    "check --since, or leave that step out."
                )
        self._step = step = config.parse_paths()[0][0]
        rng = np.random.default_rng(seed)
        self._test_fold = hold_out_links(graph, step, TEST_FRACTION, MAX_TEST_CASES, rng)
        self.validation_fold = hold_out_links(
            self._test_fold.training_data, step, VALIDATION_FRACTION, MAX_VALIDATION_CASES, rng
        )

    def compute_validation_score(self, predictor: Metapath2vecPredictor) -> float | None:
        """Return the mean discounted gain, which varies less than recall."""
        ranks = _rank_by_cosine(predictor, self.validation_fold.cases)
        return float(np.mean(1 / np.log2(1 + ranks))) if len(ranks) else None

    def iterate_test_folds(self) -> Iterator[Fold[Heterograph, LinkCases]]:
        if len(self._test_fold.cases.sources):
            yield self._test_fold

    def sample_refit_cases(self) -> LinkCases:
        return self._test_fold.cases

    def build_scorers(
        self, predictor: Metapath2vecPredictor, cases: LinkCases
    ) -> dict[str, LinkRanker]:
        return {"metapath2vec": partial(_rank_by_cosine, predictor)}

    def build_baselines(self, fold: Fold[Heterograph, LinkCases]) -> dict[str, LinkRanker]:
        links = fold.training_data.build_adjacency(self._step)
        degrees = links.sum(0)
        reverse = (
            links @ sparse.diags_array(degrees <= MAX_HUB_DEGREE, dtype=np.float32)
        ).T.tocsr()
        tie_breaks = (degrees / (links.sum() + 1)).astype(float)

        def count_paths(sources: Array) -> Array:
            """Count paths forwards, back and forwards; within one label, the shared neighbours."""
            shared = links[sources] @ reverse
            paths = shared if self._step.source == self._step.target else shared @ links
            return paths.toarray() + tie_breaks

        width = max(links.shape)
        return {
            "counting paths": partial(_rank_by_scores, count_paths, width),
            "popularity": partial(_rank_by_scores, lambda s: np.tile(degrees, (len(s), 1)), width),
        }

    def compute_metrics(self, scorer: LinkRanker, cases: LinkCases) -> pd.DataFrame:
        return pd.DataFrame({"rank": scorer(cases)})

    def collect_metrics(self, results: pd.DataFrame) -> dict[str, Array]:
        ranks = results["rank"].to_numpy()
        return {"recall@10": (ranks <= 10).astype(float), "mrr": 1 / ranks}

    def build_report(
        self, results: Mapping[str, pd.DataFrame], predictor: Metapath2vecPredictor
    ) -> TaskReport:
        step = self._step
        ranks = {name: frame["rank"].to_numpy() for name, frame in results.items()}
        return TaskReport(
            f"{len(self._test_fold.cases.sources):,} hidden {step.relationship} of {step.source} "
            f"nodes, each ranked among {len(self.all_data.nodes[step.target]):,} "
            f"{step.target} nodes.",
            [build_recall_chart("hidden links", ranks)],
        )


def hold_out_links(
    graph: Heterograph, step: Step, fraction: float, max_count: int, rng: np.random.Generator
) -> Fold[Heterograph, LinkCases]:
    """Hide one link each from `fraction` of the nodes that have two or more.

    A hidden link is a case only if both of its nodes keep another link.
    """
    links = graph.build_adjacency(step)
    degrees = np.diff(links.indptr)
    sources = rng.permutation(np.flatnonzero(degrees > 1))
    sources = np.sort(sources[: min(max_count, int(fraction * len(sources)))])
    targets = links.indices[links.indptr[sources] + rng.integers(degrees[sources])]
    training_graph = graph.remove_links(step, sources, targets)
    remaining = training_graph.build_adjacency(step)
    is_case = (remaining.sum(0)[targets] > 0) & (remaining.sum(1)[sources] > 0)
    known_links = training_graph.find_known_links(step)[sources[is_case]]
    return Fold(training_graph, LinkCases(sources[is_case], targets[is_case], known_links))


def _rank_by_cosine(predictor: Metapath2vecPredictor, cases: LinkCases) -> Array:
    targets = count_pairs(np.arange(len(cases.sources)), cases.targets, cases.known_links.shape)
    return predictor.rank_links(cases.sources, targets, cases.known_links)


def _rank_by_scores(score_targets: Callable[[Array], Array], width: int, cases: LinkCases) -> Array:
    ranks = []
    for block in iterate_blocks(len(cases.sources), width):
        scores = score_targets(cases.sources[block])
        scores[cases.known_links[block].nonzero()] = -np.inf
        ranks.append(compute_ranks(scores, scores[np.arange(len(scores)), cases.targets[block]]))
    return np.concatenate(ranks)


TASK = LinkPrediction
