"""Camel's presets and ablations, and its training rate, from a snapshot.

python benchmarks/camel.py quality SNAPSHOT 2021 [VARIANT...]
python benchmarks/camel.py rate SNAPSHOT
"""

import sys
import time

import numpy as np
import torch
from in_memory import CPU, build_config, load_snapshot, train_learner

from learners.camel import SPEC
from learners.camel.batches import TextTensors, Triples
from learners.camel.data import Corpus
from learners.camel.encoder import Encoder
from learners.camel.network import compute_metric_loss
from learners.camel.text import Lexicon, tokenize_texts
from learners.checkpoint import Checkpoint

WALKS = {"": {}, "-no-walks": {"meta_paths": ()}}
WALKS |= {f"-{path}": {"meta_paths": (path,)} for path in ("APA", "APPA", "APVPA")}
VARIANTS = {
    preset + name: (preset, walks) for preset in SPEC.presets for name, walks in WALKS.items()
}


def measure_quality(snapshot, year, *names):
    _, tables, _ = load_snapshot(snapshot)
    for name in names or VARIANTS:
        preset, settings = VARIANTS[name]
        result = train_learner(
            "camel", tables, preset, final_refit=False, test_year=year, **settings
        )
        figures = (f"{row['scorer']} {row['recall@10']:.3f}" for row in result.evaluation.rows)
        print(name, f"({result.model.config.epochs} epochs):", "; ".join(figures), flush=True)


def measure_rate(snapshot):
    """Print triples per CPU-second on one thread, on the papers that have 100 tokens or more."""
    torch.set_num_threads(1)
    corpus = Corpus.from_tables(load_snapshot(snapshot)[1])
    rng = np.random.default_rng(0)
    long_papers = np.flatnonzero([len(text.split()) >= 100 for text in corpus.texts])
    corpus, _ = corpus.split_papers(long_papers, long_papers[:0])
    _, tfidf = Lexicon.fit_texts(corpus.texts)
    for pair_count in (16, 4):
        config = build_config("camel", "paper", epochs=5, walk_pairs=pair_count)
        encoder = Encoder.from_corpus(config, corpus, tfidf, 0, CPU)
        start = time.process_time()
        list(encoder.fit_epochs(corpus, tfidf, rng, Checkpoint()))
        rate = encoder.triple_count / (time.process_time() - start)
        print(f"paper preset, walk_pairs={pair_count}, walks included: {rate:,.0f}")

    network = encoder.network
    tokens = tokenize_texts(corpus.texts, encoder._word_indices, config.tokens)
    texts = TextTensors.from_arrays(tokens, tfidf[:, :0])
    optimizer = torch.optim.Adam(network.parameters())
    start = time.process_time()
    for _ in range(10):
        papers = torch.randint(len(tokens), (500,))
        authors, negatives = torch.randint(len(corpus.authors), (2, 500))
        f = network(texts.collate_batch(papers))
        optimizer.zero_grad()
        triples = Triples(torch.arange(500), authors, negatives, torch.ones(500))
        compute_metric_loss(f, network.authors, triples, 0.1).backward()
        optimizer.step()
    print(f"the same network, one encoding per triple: {5000 / (time.process_time() - start):,.0f}")


if __name__ == "__main__":
    {"quality": measure_quality, "rate": measure_rate}[sys.argv[1]](*sys.argv[2:])
