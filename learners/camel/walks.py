"""Indirect authors: those whom meta-path walks bring close to a paper that they did not write."""

from itertools import cycle, islice, product

import numpy as np
from scipy import sparse

from learners.arrays import Array
from learners.camel.config import CamelConfig
from learners.camel.data import Corpus
from learners.camel.paths import parse_letter_path
from learners.graph import Walker, build_adjacency_matrix
from learners.metapath import MetaPath

PAIRS_PER_PAPER = 100
MAX_PAIRS = 5_000_000
"""The size of the uniform sample kept of each meta-path's pairs, which bounds memory."""
WALKS_PER_CHUNK = 50_000


def count_indirect_authors(
    corpus: Corpus, config: CamelConfig, rng: np.random.Generator
) -> sparse.csr_array:
    """Return papers × authors of co-occurrences within a window, in a uniform sample."""
    shape = corpus.wrote.shape
    relations = corpus.get_relations()
    starts = np.tile(np.arange(shape[1]), config.walks)
    counts = sparse.csr_array(shape, dtype=np.float32)
    for path in map(parse_letter_path, config.meta_paths):
        if not all(build_adjacency_matrix(relations, step).nnz or step.optional for step in path):
            continue
        walker = Walker(relations, path)
        # Enough steps for a full walk even if every optional one does not move.
        required_step_count = sum(not step.optional for step in path)
        steps = -(-config.walk_length * len(path) // required_step_count)
        for chunk in np.array_split(starts, -(-len(starts) // WALKS_PER_CHUNK)):
            walks = walker.draw_walks(chunk, steps, int(rng.integers(2**31)))
            pairs = find_window_pairs(walks, path, config.walk_length, config.window)
            quota = min(PAIRS_PER_PAPER * shape[0], MAX_PAIRS) * len(chunk) / len(starts)
            pairs = pairs[:, rng.random(pairs.shape[1]) * pairs.shape[1] < quota]
            counts += sparse.csr_array((np.ones(pairs.shape[1], np.float32), pairs), shape)
    return counts - counts * corpus.wrote


def find_window_pairs(walks: Array, path: MetaPath, length: int, window: int) -> Array:
    """Return a row of papers and one of authors, within `window` in the first `length` nodes."""
    steps = list(islice(cycle(path), walks.shape[1] - 1))
    nodes = np.ascontiguousarray(walks.T, dtype=np.int32)
    has_moved = np.ones(nodes.shape, bool)
    for column, step in enumerate(steps, 1):
        if step.optional:
            has_moved[column] = nodes[column] != nodes[column - 1]
    positions = has_moved.cumsum(0, dtype=np.int16)
    is_valid = has_moved & (nodes >= 0) & (positions <= length)
    labels = np.array([path[0].source, *(step.target for step in steps)])
    pairs = [np.empty((2, 0), np.int32)]
    for paper, author in product(
        np.flatnonzero(labels == "Paper"), np.flatnonzero(labels == "Author")
    ):
        is_in_window = (
            is_valid[paper]
            & is_valid[author]
            & (abs(positions[paper] - positions[author]) <= window)
        )
        pairs.append(np.stack([nodes[paper, is_in_window], nodes[author, is_in_window]]))
    return np.hstack(pairs)
