"""The extracted nodes and relationships as matrices."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from scipy import sparse

from learners.arrays import Array, Tables, flatten_lists
from learners.graph import build_adjacency_matrix
from learners.key_index import KeyIndex
from learners.matrices import count_pairs
from learners.metapath import Step
from learners.metapath2vec.config import Metapath2vecConfig
from learners.spec import Pattern


@dataclass(frozen=True)
class Heterograph:
    nodes: dict[str, KeyIndex]
    """Each label's keys, sorted."""
    relations: dict[Pattern, sparse.csr_array]
    """A 1 for each pair of nodes that has at least one relationship."""

    @classmethod
    def from_tables(cls, tables: Tables, config: Metapath2vecConfig) -> "Heterograph":
        nodes = {label: KeyIndex(tables[label]["node"]) for label in config.list_labels()}
        relations = {}
        for start, relationship, end in config.list_patterns():
            table = tables[f"{start} {relationship} {end}"]
            rows, target_keys = flatten_lists(table["targets"], object)
            sources = nodes[start].get_indices(table["source"])[rows]
            targets = nodes[end].get_indices(target_keys)
            # A node that was added during extraction has no row.
            is_known = (sources >= 0) & (targets >= 0)
            relations[start, relationship, end] = count_pairs(
                sources[is_known], targets[is_known], (len(nodes[start]), len(nodes[end]))
            ).sign()
        return cls(nodes, relations)

    def count_nodes(self) -> int:
        return sum(map(len, self.nodes.values()))

    def get_label_offsets(self) -> dict[str, int]:
        """Return the index of each label's first node, with nodes numbered across all labels."""
        offsets = accumulate(map(len, self.nodes.values()), initial=0)
        return dict(zip(self.nodes, offsets, strict=False))

    def build_adjacency(self, step: Step) -> sparse.csr_array:
        return build_adjacency_matrix(self.relations, step)

    def find_known_links(self, step: Step) -> sparse.csr_array:
        """Return the pairs that cannot be a new link: those of `step`, and a node with itself."""
        links = self.build_adjacency(step)
        if step.source == step.target:
            return links + sparse.eye_array(links.shape[0], dtype=np.float32, format="csr")
        return links

    def remove_links(self, step: Step, sources: Array, targets: Array) -> "Heterograph":
        """Return the graph with no relationship of any type between these pairs of nodes."""
        relations = dict(self.relations)
        directions = (
            (step.source, step.target, sources, targets),
            (step.target, step.source, targets, sources),
        )
        for pattern in self.relations:
            for start, end, rows, columns in directions:
                if pattern[::2] == (start, end):
                    removed = count_pairs(rows, columns, relations[pattern].shape)
                    relations[pattern] = sparse.csr_array(
                        relations[pattern] > removed, dtype=np.float32
                    )
        return Heterograph(self.nodes, relations)

    def compute_degrees(self, label: str) -> Array:
        degrees = np.zeros(len(self.nodes[label]))
        for (start, _, end), matrix in self.relations.items():
            degrees += matrix.sum(1) if start == label else 0
            degrees += matrix.sum(0) if end == label else 0
        return degrees
