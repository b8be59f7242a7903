"""metapath2vec beside GDS and DGL on the same held-out links, in one run.

    LTS_JAVA=PATH python benchmarks/metapath2vec.py SNAPSHOT...

GDS runs on Neo4j 5.26, so this needs Maven, and the path of a Java 17 or 21 executable.
"""

import sys
import tempfile
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import gds
import numpy as np
import torch
from in_memory import build_config, create_model, create_task, iterate_epochs, load_snapshot
from scipy import sparse
from sklearn.preprocessing import normalize

from learners.graph import Walker, dgl
from learners.retrieval import VectorIndex

GDS_METHODS = (
    ("fastRP", {"embeddingDimension": 128}),
    ("fastRP", {"embeddingDimension": 512}),
    ("node2vec", {"embeddingDimension": 128}),
    ("node2vec", {"embeddingDimension": 128, "iterations": 5}),
)
DGL_SECONDS = 60


def compute_recall(cases, labels, vectors):
    """Return Recall@10 by cosine. `labels` are those of the links' sources and targets."""
    sources, targets = (torch.tensor(normalize(np.asarray(vectors[label]))) for label in labels)
    index = VectorIndex(targets, targets.new_zeros(len(targets)))
    rows = np.arange(len(cases.sources))
    links = sparse.csr_array((np.ones(len(rows)), (rows, cases.targets)), (len(rows), len(targets)))
    ranks = index.rank_targets(sources[cases.sources], links, cases.known_links)
    return (ranks <= 10).mean()


def split_by_label(graph, vectors):
    parts = np.split(vectors, list(graph.get_label_offsets().values())[1:])
    return dict(zip(graph.nodes, parts, strict=True))


def print_curve(name, score_vectors, epochs, max_seconds=np.inf):
    """Print the recall after some epochs, with the time that training alone had taken."""
    seconds, curve, start = 0.0, [], time.perf_counter()
    for vectors in epochs:
        seconds += time.perf_counter() - start
        curve.append((score_vectors(vectors), seconds))
        if seconds > max_seconds:
            break
        start = time.perf_counter()
    points = {"first": curve[0], "best": max(curve), "last": curve[-1]}
    print(f"{name}:", "; ".join(f"{k} {r:.3f} at {s:.1f} s" for k, (r, s) in points.items()))


def iterate_walklore_epochs(config, graph):
    torch.manual_seed(0)
    model = create_model("metapath2vec", config)
    return (model.vectors for _ in iterate_epochs(model, graph))


def iterate_dgl_epochs(config, graph):
    """DGL's module takes one meta-path, so it is given the concatenation of all of them."""
    path = tuple(step for path in config.parse_paths() for step in path)
    walker = Walker(graph.relations, path)
    edge_types = list(islice(cycle(walker._types), 20))
    model = dgl.nn.MetaPath2Vec(walker._graph, edge_types, window_size=3, emb_dim=128)
    optimizer = torch.optim.SparseAdam(model.parameters(), 0.025)
    while True:
        for batch in torch.randperm(len(graph.nodes[path[0].source])).split(128):
            optimizer.zero_grad()
            model(*model.sample(batch)).backward()
            optimizer.step()
        weights = model.node_embed.weight.detach().numpy()
        yield {label: weights[model.local_to_global_nid[label]] for label in graph.nodes}


def compare_on_snapshot(server, directory):
    learner, tables, settings = load_snapshot(directory)
    config = build_config(learner, **settings)
    task = create_task(learner, tables, config)
    (fold,) = task.iterate_test_folds()
    graph, step = fold.training_data, config.parse_paths()[0][0]
    score_vectors = partial(compute_recall, fold.cases, (step.source, step.target))
    print(f"== {directory.name}, {len(fold.cases.sources):,} held-out links")
    for name, rank_links in task.build_baselines(fold).items():
        print(f"{name}: {(rank_links(fold.cases) <= 10).mean():.3f}")
    for preset in ("default", "paper"):
        epochs = iterate_walklore_epochs(build_config(learner, preset, **settings), graph)
        print_curve(f"walklore, {preset} preset", score_vectors, epochs)
    print_curve("DGL MetaPath2Vec", score_vectors, iterate_dgl_epochs(config, graph), DGL_SECONDS)
    gds.project_graph(server, directory.name, graph)
    for method, options in GDS_METHODS:
        vectors, seconds = gds.compute_embeddings(
            server, directory.name, graph.count_nodes(), method, options
        )
        recall = score_vectors(split_by_label(graph, vectors))
        print(f"GDS {method} {options}: {recall:.3f} at {seconds:.1f} s", flush=True)


def main(*snapshots):
    torch.optim.SGD([torch.zeros(1)])  # The first optimizer imports much of torch: do not time it.
    with tempfile.TemporaryDirectory() as directory, gds.start_server(Path(directory)) as server:
        for snapshot in snapshots:
            compare_on_snapshot(server, Path(snapshot))


if __name__ == "__main__":
    main(*sys.argv[1:])
