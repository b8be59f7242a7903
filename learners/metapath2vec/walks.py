"""Batches of centres with the walks that leave them, drawn afresh each epoch."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import cycle, islice, product, starmap

import numpy as np
import torch
from torch import Tensor

from learners import devices, distributed
from learners.arrays import Array
from learners.graph import Walker
from learners.metapath import MetaPath
from learners.metapath2vec.config import Metapath2vecConfig
from learners.metapath2vec.data import Heterograph
from learners.nn.sampling import draw_fractions, draw_stratified_fractions, find_weighted_indices
from learners.nn.skip_gram import SkipGramBatch, collate_skip_gram

WALKS_PER_CENTRE = 8
"""They share the centre's comparison with the negatives, which is most of the cost."""
MIN_STEPS = 12
BATCHES_PER_CHUNK = 64
"""DGL draws the walks of this many batches at once."""

type BatchRequest = tuple[Tensor, int]
"""Centres × walks × nodes, as indices within each node's label, and the index of their route."""


@dataclass(frozen=True)
class Route:
    """A meta-path, rotated to begin at one of its nodes."""

    walker: Walker
    starts: Array
    """Each node as often as it has neighbours, which is how often a long walk would pass it."""
    centre_count: int
    label_offsets: Tensor
    """For the centre and each step, the index of its label's first node."""
    negative_rows: Tensor
    """For each context of a centre, its label's row of `weight_ranges`."""
    weight_ranges: Tensor
    """For each label of the contexts, where its nodes' cumulative weights begin, and their sum."""
    shared_negative_count: int


@dataclass(frozen=True)
class _Chunk:
    route_order: Array
    walks: dict[int, Array]
    """For each route, batches × centres × walks × nodes."""


class WalkSampler:
    """An epoch's walks depend only on the seed and the epoch, so they can be drawn in advance."""

    def __init__(
        self, graph: Heterograph, config: Metapath2vecConfig, seed: int, device: torch.device
    ) -> None:
        self._graph = graph
        self._config = config
        self._seed = seed
        self._device = device
        # word2vec draws a node by its count to the power 3/4. The softmax is over all alike.
        weights = np.concatenate([graph.compute_degrees(label) for label in graph.nodes]) ** 0.75
        self._weight_bounds = np.append(0.0, weights if config.loss == "logistic" else weights > 0)
        self._weight_bounds = self._weight_bounds.cumsum()
        self._cumulative_weights = devices.copy_to_device(self._weight_bounds[1:], device)
        paths = dict.fromkeys(p[n:] + p[:n] for p in config.parse_paths() for n in range(len(p)))
        self._routes = [route for route in map(self._build_route, paths) if len(route.starts)]
        centre_counts = np.array([route.centre_count for route in self._routes], int)
        max_size = min(config.batch_size, max(1, -(-centre_counts.sum() // MIN_STEPS)))
        batch_counts = -(-centre_counts // max_size)
        self._batch_sizes = -(-centre_counts // batch_counts)
        self._batch_routes = np.repeat(np.arange(len(self._routes)), batch_counts)
        self._chunk_count = max(1, -(-len(self._batch_routes) // BATCHES_PER_CHUNK))

    def iterate_epochs(self, epochs: Iterator[int]) -> Generator[Iterator[BatchRequest]]:
        """Yield the batches of each of the consecutive `epochs`. Each must be consumed in full."""
        with ThreadPoolExecutor(1) as executor:
            chunks = None
            for epoch in epochs:
                chunks = chunks or self._iterate_chunks(epoch, executor)
                yield self._iterate_requests(islice(chunks, self._chunk_count))

    def collate_batch(self, walks: Tensor, route_index: int) -> SkipGramBatch:
        route = self._routes[route_index]
        nodes = walks + route.label_offsets
        centres = nodes[:, 0, 0]
        contexts = torch.where(walks < 0, centres[:, None, None], nodes)[:, :, 1:].flatten(1)
        if self._config.loss == "softmax":
            fractions = draw_stratified_fractions(route.shared_negative_count, self._device)
        else:
            fractions = draw_fractions(self._config.negatives * len(walks), self._device)
        targets = route.weight_ranges[:, :1] + fractions * route.weight_ranges[:, 1:]
        return collate_skip_gram(
            centres,
            contexts,
            route.negative_rows,
            find_weighted_indices(self._cumulative_weights, targets),
            len(self._cumulative_weights),
            devices.uses_fixed_shapes(self._device),
        )

    def _build_route(self, path: MetaPath) -> Route:
        graph = self._graph
        config = self._config
        degrees = np.diff(graph.build_adjacency(path[0]).indptr)
        # Between one for each node and one for each link, so that dense graphs stay quick.
        centre_count = config.centres * np.count_nonzero(degrees) ** 0.7 * degrees.sum() ** 0.3
        # A long meta-path has more routes and weaker ties. It must not outweigh the short ones.
        centre_count = max(1, int(centre_count * min(1, 2 / len(path)) ** 2))
        step_labels = [step.target for step in islice(cycle(path), config.window)]
        labels, negative_rows = np.unique(step_labels * WALKS_PER_CENTRE, return_inverse=True)
        first_nodes = np.array([graph.get_label_offsets()[label] for label in labels])
        lower = self._weight_bounds[first_nodes]
        upper = self._weight_bounds[first_nodes + [len(graph.nodes[label]) for label in labels]]
        label_offsets = np.array(
            [graph.get_label_offsets()[label] for label in (path[0].source, *step_labels)]
        )
        return Route(
            Walker(graph.relations, path),
            np.repeat(np.arange(len(degrees), dtype=np.int32), degrees),
            centre_count,
            devices.copy_to_device(label_offsets, self._device),
            devices.copy_to_device(negative_rows, self._device),
            devices.copy_to_device(np.column_stack([lower, upper - lower]), self._device),
            min(config.negatives, int((upper - lower).max())),
        )

    def _draw_chunk(self, epoch: int, chunk_index: int) -> _Chunk:
        route_order = np.random.default_rng([self._seed, epoch]).permutation(self._batch_routes)
        route_order = np.array_split(route_order, self._chunk_count)[chunk_index]
        rng = np.random.default_rng([self._seed, epoch, chunk_index + 1])
        walks = {}
        for index, batch_count in zip(*np.unique(route_order, return_counts=True), strict=True):
            route = self._routes[index]
            centres = rng.choice(route.starts, (batch_count, self._batch_sizes[index]))
            centres = distributed.select_rank_columns(centres)
            starts = centres.repeat(WALKS_PER_CENTRE)
            nodes = route.walker.draw_walks(starts, self._config.window, int(rng.integers(2**31)))
            walks[int(index)] = nodes.reshape(*centres.shape, WALKS_PER_CENTRE, -1)
        return _Chunk(route_order, walks)

    def _iterate_chunks(self, first_epoch: int, executor: ThreadPoolExecutor) -> Iterator[_Chunk]:
        """For a GPU, draw each chunk in `executor` while the one before is trained on."""
        jobs = product(range(first_epoch, self._config.epochs), range(self._chunk_count))
        if self._device.type == "cpu":  # Walking beside training would only take a core from it.
            yield from starmap(self._draw_chunk, jobs)
            return
        pending = executor.submit(self._draw_chunk, *next(jobs))
        for job in jobs:
            ready, pending = pending, executor.submit(self._draw_chunk, *job)
            yield ready.result()
        yield pending.result()

    def _iterate_requests(self, chunks: Iterator[_Chunk]) -> Iterator[BatchRequest]:
        for chunk in chunks:
            batches = {
                index: iter(devices.copy_to_device(walks, self._device))
                for index, walks in chunk.walks.items()
            }
            for index in chunk.route_order.tolist():
                yield next(batches[index]), index
