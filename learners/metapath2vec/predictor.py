"""Find the likeliest new links by cosine, with trained metapath2vec vectors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from learners.arrays import Array, Tables
from learners.devices import copy_to_device
from learners.interfaces import ModelOutputs, Predictor, Vectors
from learners.key_index import KeyIndex
from learners.metapath2vec.config import Metapath2vecConfig
from learners.metapath2vec.data import Heterograph
from learners.nn.ragged import gather_rows, load_sparse_batch
from learners.retrieval import VectorIndex, build_ranking_frame
from learners.spec import PredictOptions


@dataclass(frozen=True)
class Metapath2vecPredictor(Predictor[PredictOptions]):
    config: Metapath2vecConfig
    trained_nodes: dict[str, KeyIndex]
    trained_vectors: dict[str, Tensor]
    catalog: Tables

    def predict_batch(
        self, queries: pd.DataFrame | None, histories: Tables, options: PredictOptions, top: int
    ) -> pd.DataFrame:
        """Return new links for the first step. A node without a vector gets no rows."""
        step = self.config.parse_paths()[0][0]
        nodes = self._graph.nodes[step.source]
        sources = (
            np.arange(len(nodes)) if queries is None else nodes.get_text_indices(queries["id"])
        )
        has_vector = self._vectors[step.source].any(1).cpu().numpy()
        sources = sources[np.append(has_vector, False)[sources]]
        neighbours, scores = _build_cosine_index(self._vectors[step.target]).find_top_items(
            _select_rows(self._vectors[step.source], sources),
            top,
            self._graph.find_known_links(step)[sources],
        )
        neighbour_keys = self._graph.nodes[step.target].keys[neighbours]
        return build_ranking_frame(
            ("id", "neighbour_id"), nodes.keys[sources], neighbour_keys, scores
        )

    def compute_outputs(self, histories: Tables) -> ModelOutputs:
        arrays = {label: values.cpu().numpy() for label, values in self._vectors.items()}
        return ModelOutputs(
            {
                label: Vectors(self._graph.nodes[label].keys[values.any(1)], values[values.any(1)])
                for label, values in arrays.items()
            }
        )

    def rank_links(
        self, sources: Array, targets: sparse.csr_array, excluded: sparse.csr_array
    ) -> Array:
        """Return the rank of each of `targets` for the first step, among the trained nodes."""
        step = self.config.parse_paths()[0][0]
        return _build_cosine_index(self.trained_vectors[step.target]).rank_targets(
            _select_rows(self.trained_vectors[step.source], sources), targets, excluded
        )

    @cached_property
    def _graph(self) -> Heterograph:
        return Heterograph.from_tables(self.catalog, self.config)

    @cached_property
    def _vectors(self) -> dict[str, Tensor]:
        """For the nodes of the catalog, which may be newer than the training graph."""
        vectors = {}
        for label, nodes in self._graph.nodes.items():
            rows = self.trained_nodes[label].get_indices(nodes.keys)
            vectors[label] = _select_rows(self.trained_vectors[label], rows.clip(0))
            vectors[label] *= copy_to_device(rows >= 0, vectors[label].device)[:, None]
        return fill_missing_vectors(self._graph, vectors)


def fill_missing_vectors(graph: Heterograph, vectors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Replace each zero row of `vectors`, in place, with the mean direction of its neighbours."""
    for _ in range(2):
        missing = {label: (~values.any(1)).nonzero()[:, 0] for label, values in vectors.items()}
        sums = {label: vectors[label][rows] for label, rows in missing.items()}
        for (start, _, end), matrix in graph.relations.items():
            for label, neighbour_label, links in ((start, end, matrix), (end, start, matrix.T)):
                if len(missing[label]):
                    neighbours = sparse.csr_array(links[missing[label].cpu().numpy()])
                    batch = load_sparse_batch(neighbours, sums[label].device)
                    sums[label] += batch.multiply_table(vectors[neighbour_label])
        for label, rows in missing.items():
            vectors[label][rows] = functional.normalize(sums[label])
    return vectors


def _build_cosine_index(vectors: Tensor) -> VectorIndex:
    """The index excludes the nodes that have no vector."""
    return VectorIndex(vectors, torch.where(vectors.any(1), 0.0, -torch.inf))


def _select_rows(vectors: Tensor, rows: Array) -> Tensor:
    return gather_rows(vectors, copy_to_device(rows, vectors.device))
