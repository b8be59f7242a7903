"""Train Camel's network on a corpus, and turn text into vectors with it."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from learners import devices, distributed, ranks
from learners.arrays import Array, State
from learners.camel.batches import PaperBatch, PaperDataset, TextTensors, Triples, TripleSampler
from learners.camel.config import CamelConfig
from learners.camel.data import Corpus
from learners.camel.network import CamelNetwork, compute_metric_loss, compute_softmax_loss
from learners.camel.text import tokenize_texts
from learners.camel.walks import count_indirect_authors
from learners.camel.word_vectors import train_word_vectors
from learners.checkpoint import Checkpoint
from learners.key_index import KeyIndex
from learners.nn.optimizers import create_optimizers, is_large_table, step_optimizers
from learners.nn.ragged import compute_capacity
from learners.serialization import dump_module, load_module
from learners.trainer import Trainer, split_batches

MAX_TERMS = 2**16
"""The most frequent terms, which get a vector each."""
CPU_ENCODING_BATCH_SIZE = 256
GPU_ENCODING_BATCH_SIZE = 4096


class Encoder:
    def __init__(self, config: CamelConfig, words: Array, network: CamelNetwork) -> None:
        self.config = config
        self.network = network
        self.device = network.bias.device
        self.triple_count = 0
        """The triples trained on so far."""
        self._words = words
        self._word_indices = {word: index for index, word in enumerate(words, 1)}
        self._term_count = len(network.terms) if config.term_dimension else 0

    @classmethod
    def from_corpus(
        cls,
        config: CamelConfig,
        corpus: Corpus,
        tfidf: sparse.csr_array,
        seed: int,
        device: torch.device,
    ) -> "Encoder":
        """Term vectors start as half-whitened LSA, and authors at the mean of their papers."""
        words, word_vectors = train_word_vectors(corpus.texts, config.dimension, seed, device)
        width = config.term_dimension
        tfidf = tfidf[:, :MAX_TERMS]
        terms = np.zeros((tfidf.shape[1], width), np.float32)
        if width:
            _, s, vt = randomized_svd(tfidf, min(width, *tfidf.shape), n_iter=1, random_state=seed)
            lsa = vt[s > 1e-3].T / np.sqrt(s[s > 1e-3])
            terms[:, : lsa.shape[1]] = 0.1 * lsa / np.sqrt(np.mean(lsa**2))
        network = CamelNetwork(word_vectors, torch.from_numpy(terms), len(corpus.authors))
        if width:
            means = normalize(corpus.weight_authorships().T @ normalize(tfidf @ terms))
            network.authors.data[:, -width:] = torch.from_numpy(0.1 * np.sqrt(width) * means)
        return cls(config, words, network.to(device))

    @classmethod
    def from_state(cls, config: CamelConfig, state: State, device: torch.device) -> "Encoder":
        network = CamelNetwork(
            torch.tensor(state["network.words.weight"]),
            torch.tensor(state["network.terms"]),
            len(state["network.authors"]),
        )
        load_module(network, state, "network")
        return cls(config, state["words"], network.to(device))

    def get_state(self) -> State:
        return {"words": self._words} | dump_module(self.network, "network")

    def fit_epochs(
        self,
        corpus: Corpus,
        tfidf: sparse.csr_array,
        rng: np.random.Generator,
        checkpoint: Checkpoint,
    ) -> Iterator[float]:
        """Yield each epoch's loss per paper. A paper is encoded once for all its triples."""
        config = self.config
        network = self.network
        indirect = count_indirect_authors(corpus, config, distributed.create_rank_generator(rng))
        paper_weights = 0.5 ** (corpus.ages / 8 * (config.loss == "softmax"))
        dataset = PaperDataset(
            self._build_tensors(corpus.texts, tfidf),
            TripleSampler.from_matrices(corpus.wrote, indirect),
            torch.from_numpy(paper_weights),
            config,
        )
        papers = np.flatnonzero(corpus.wrote.sum(1))
        batch_count = -(-len(papers) // config.batch_size)
        batch_size = -(-len(papers) // batch_count)
        lengths = dataset.texts.lengths, dataset.texts.terms.lengths, dataset.sampler.wrote.lengths
        capacities = [compute_capacity(part.numpy(), batch_size, self.device) for part in lengths]
        dataset, data_device = devices.store_dataset(dataset, self.device)

        sparse_tables = [network.authors] if is_large_table(network.authors) else []
        # Adam's weight decay is the gradient of λ ½‖θ‖².
        optimizers = create_optimizers(network, sparse_tables, config.learning_rate, config.l2)
        compute_loss = distributed.distribute_loss(network, self._compute_loss, sparse_tables)
        trainer = Trainer(
            network,
            optimizers,
            dataset.collate_batch,
            lambda batch: step_optimizers(compute_loss(batch), *optimizers),
            data_device,
        )
        triple_count = corpus.wrote.nnz + config.walk_pairs * np.count_nonzero(indirect.sum(1))
        for _ in checkpoint.iterate_epochs("training", config.epochs, network, *optimizers, rng):
            batches = distributed.select_rank_columns(
                split_batches(rng.permutation(papers), batch_count)
            )
            requests = (
                (batch, *capacities) for batch in devices.copy_to_device(batches, data_device)
            )
            loss = float(distributed.average_over_ranks(trainer.run_epoch(requests)))
            self.triple_count += triple_count
            yield loss / batch_size

    @torch.no_grad()
    def encode_papers(self, texts: Array, tfidf: sparse.csr_array) -> Array:
        """Return f(v) for each paper, which is 0 for one without a known word."""
        tensors, data_device = devices.store_dataset(self._build_tensors(texts, tfidf), self.device)
        batch_size = (
            CPU_ENCODING_BATCH_SIZE if self.device.type == "cpu" else GPU_ENCODING_BATCH_SIZE
        )
        parts = [
            self.network(devices.move_tensors(tensors.collate_batch(papers), self.device)).cpu()
            for papers in torch.arange(len(texts), device=data_device).split(batch_size)
        ]
        vectors = torch.cat(parts).numpy()
        return normalize(vectors) if self.config.loss == "softmax" else vectors

    def encode_authors(
        self, corpus: Corpus, paper_vectors: Array, training_corpus: Corpus
    ) -> Array:
        """Return q_u or, with `profiles` and for a new author, the mean f(v) of u's papers."""
        authorships = corpus.weight_authorships()
        authors = (authorships.T @ paper_vectors) / authorships.sum(0)[:, None]
        if not self.config.profiles:
            rows = KeyIndex(training_corpus.authors).get_indices(corpus.authors)
            authors[rows >= 0] = self.network.authors.detach().cpu().numpy()[rows[rows >= 0]]
        is_normalized = self.config.profiles or self.config.loss == "softmax"
        return normalize(authors) if is_normalized and len(authors) else authors

    def _build_tensors(self, texts: Array, tfidf: sparse.csr_array) -> TextTensors:
        tokens = tokenize_texts(texts, self._word_indices, self.config.tokens)
        return TextTensors.from_arrays(tokens, tfidf[:, : self._term_count])

    def _compute_loss(self, batch: PaperBatch) -> Tensor:
        """Return the loss on the papers' own authors, plus γ times that on their indirect ones."""
        network = self.network
        f = network(batch.text)
        q = network.embed_authors(batch.authors)
        if self.config.loss == "softmax":
            triples = Triples._make(map(torch.cat, zip(batch.direct, batch.indirect, strict=True)))
            loss = compute_softmax_loss(f, q, batch.author_mask, triples)
        else:
            loss = compute_metric_loss(f, q, batch.direct, self.config.margin)
            loss = loss + network.compute_skip_gram_loss(f, q, batch.indirect)
        # The loss is a sum over the batch, but the ranks' gradients are averaged.
        return ranks.get_world_size() * loss
