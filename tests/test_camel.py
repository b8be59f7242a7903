"""Camel's equations, its protocol and the data that it must cope with. No database is needed."""

import math

import extracted
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from in_memory import (
    CPU,
    build_config,
    compute_vectors,
    create_task,
    fit_model,
    predict_rows,
    train_learner,
)
from scipy import sparse
from sklearn.metrics import roc_auc_score

from learners import LearnerError
from learners.camel import SPEC
from learners.camel.batches import TextTensors, Triples, TripleSampler
from learners.camel.data import Corpus, QueryBatch
from learners.camel.network import CamelNetwork, compute_metric_loss, compute_softmax_loss
from learners.camel.task import compute_ranking_metrics
from learners.camel.walks import count_indirect_authors
from learners.camel.word_vectors import train_word_vectors
from learners.retrieval import equalize_norms

QUICK_SETTINGS = {"dimension": 8, "term_dimension": 8, "epochs": 2}


def build_tables(**constant_columns):
    tables = extracted.generate_tables("camel", 0.2)
    for column, value in constant_columns.items():
        tables["papers"][column] = [value] * len(tables["papers"])
    return tables


def train_camel(tables, preset="default", **settings):
    return train_learner("camel", tables, preset, **QUICK_SETTINGS | settings)


def test_losses_match_the_equations():
    network = CamelNetwork(torch.zeros(1, 2), torch.zeros(0, 0), author_count=2)
    q = torch.tensor([[3.0, 0.0], [0.0, 1.0]])
    network.bias.data = torch.tensor(0.5)
    f = torch.tensor([[1.0, 0.0]])
    pairs = Triples(*torch.tensor([[0], [0], [1]]), torch.ones(1))
    swapped = pairs._replace(authors=pairs.negatives, negatives=pairs.authors)
    assert compute_metric_loss(f, q, pairs, 0.1).item() == pytest.approx(0.1 + 4 - 2)
    assert compute_metric_loss(f, q, swapped, 0.1).item() == 0
    expected = math.log1p(math.exp(-3.5)) + math.log1p(math.exp(0.5))
    assert network.compute_skip_gram_loss(f, q, pairs).item() == pytest.approx(expected)
    padded_q, mask = torch.cat([q, f]), torch.tensor([True, True, False])
    actual = compute_softmax_loss(f, padded_q, mask, swapped).item()
    assert actual == pytest.approx(math.log1p(math.exp(10)))


def test_padding_is_excluded_from_the_mean():
    network = CamelNetwork(torch.randn(5, 4), torch.zeros(0, 0), author_count=1)
    tokens, no_terms = (
        np.array([[1, 2, 0, 0], [0, 0, 0, 0], [3, 4, 1, 2]]),
        sparse.csr_array((3, 1)),
    )
    texts = TextTensors.from_arrays(tokens, no_terms)
    together = network(texts.collate_batch(torch.arange(3), token_capacity=11))
    alone = network(texts.collate_batch(torch.arange(1)))
    assert torch.allclose(together[0], alone[0], atol=1e-6) and not together[1].any()


def test_negatives_and_indirect_authors_are_not_true_authors():
    corpus, rng = Corpus.from_tables(build_tables()), np.random.default_rng(0)
    indirect = count_indirect_authors(corpus, build_config("camel"), rng)
    sampler = TripleSampler.from_matrices(corpus.wrote, indirect)
    batch, wrote = torch.arange(len(corpus.papers)).flip(0), torch.tensor(corpus.wrote.toarray())
    for is_direct, triples in enumerate(
        [sampler.sample_indirect(batch, 20), sampler.sample_direct(batch, capacity=1000)]
    ):
        rows, authors, negatives, _ = (column[triples.weights > 0] for column in triples)
        assert len(rows) > len(batch)
        assert (wrote[batch[rows], authors] == is_direct).all()
        assert not wrote[batch[rows], negatives].any()


def test_word_vectors_cluster_by_topic():
    rng = np.random.default_rng(0)
    topics = [[f"{topic}{number}" for number in range(10)] for topic in "abcd"]
    texts = [" ".join(rng.choice(topics[number % 4], 12)) for number in range(400)]
    words, vectors = train_word_vectors(np.array(texts, object), 16, 0, CPU)
    assert len(words) == 40 and not vectors[0].any()
    nearest = (vectors[1:] @ vectors[1:].T).fill_diagonal_(-torch.inf).argmax(1)
    assert [word[0] for word in words[nearest]] == [word[0] for word in words]


def test_row_updates_match_dense_quality(monkeypatch):
    # An epoch is one step here, and the loss rises after Adagrad's large first step.
    dense = train_camel(build_tables(), ranker=False, epochs=6, patience=6)
    monkeypatch.setattr("learners.nn.optimizers.MAX_DENSE_ROWS", 0)
    by_row = train_camel(build_tables(), ranker=False, epochs=6, patience=6)
    assert by_row.model.encoder.network.authors.grad.is_sparse
    assert by_row.curve[-1]["loss"] < by_row.curve[0]["loss"]
    scores = [result.evaluation.margins["score"] for result in (dense, by_row)]
    assert scores[1] == pytest.approx(scores[0], abs=0.1)


def test_large_corpus_is_tested_on_a_sample(monkeypatch):
    monkeypatch.setattr(Corpus, "get_query_limit", lambda corpus: 7)
    assert train_camel(build_tables()).evaluation.margins["cases"] == 7


def test_test_years_do_not_affect_the_tested_model():
    def fit_tested_state(data):
        config = build_config("camel", **QUICK_SETTINGS, test_year=2023)
        task = create_task("camel", data, config)
        assert task.validation_fold.training_data.years.max() <= 2021
        (fold,) = task.iterate_test_folds()
        return fit_model("camel", config, fold.training_data).get_state()

    data, changed = build_tables(), build_tables()
    papers = changed["papers"]
    late = papers["year"] >= 2023
    papers.loc[late, "abstract"] = "unseen words"
    for column in ("authors", "positions", "references"):
        papers.loc[late, column] = pd.Series(
            papers[column][late].to_numpy()[::-1], papers.index[late]
        )
    papers.at[0, "references"] = list(papers["paper"][late])
    one, other = fit_tested_state(data), fit_tested_state(changed)
    assert [name for name in one if not np.array_equal(one[name], other[name])] == []


@pytest.mark.parametrize("preset", SPEC.presets)
def test_train_on_titles_and_authors_only(preset):
    result = train_camel(build_tables(abstract=None, references=[], venues=[], year=None), preset)
    assert "seeded tenth" in result.evaluation.protocol
    assert result.evaluation.rows[0]["recall@10"] > 0
    assert len(predict_rows(result.model, build_tables())) == 15


@pytest.mark.parametrize("papers", [1, 2, 12])
def test_train_on_few_papers(papers):
    data = build_tables()
    data["papers"] = data["papers"][:papers]
    assert len(compute_vectors(train_camel(data).model, data)["Paper"].keys) == papers


def test_unusable_data_is_refused():
    with pytest.raises(LearnerError, match="No paper in the graph has an author"):
        train_camel(build_tables(authors=[], positions=[]))
    with pytest.raises(LearnerError, match="title or abstract"):
        train_camel(build_tables(title="?", abstract=None))
    with pytest.raises(LearnerError, match="No paper from 2050 on"):
        train_camel(build_tables(), test_year=2050)


@pytest.mark.parametrize("preset", SPEC.presets)
def test_published_vectors_rank_as_the_network_does(preset):
    model = train_camel(build_tables(), preset).model
    authors, papers = (
        vectors.values for vectors in compute_vectors(model, build_tables()).values()
    )
    scores = model.build_predictor({}).score_by_vectors(
        QueryBatch(model.corpus.texts, model.corpus.cites)
    )
    assert np.allclose(np.linalg.norm(authors, axis=1), 1, atol=1e-5)
    assert np.corrcoef((papers @ authors.T).ravel(), scores.ravel())[0, 1] > 0.99999


@given(st.integers(0, 10**6))
def test_equal_norms_preserve_inner_product_order(seed):
    rng = np.random.default_rng(seed)
    vectors, query = rng.normal(size=(8, 3)) * rng.random((8, 1)), rng.normal(size=3)
    equal = equalize_norms(vectors, np.linalg.norm(vectors, axis=1).max())
    assert (np.argsort(equal[:, :-1] @ query) == np.argsort(vectors @ query)).all()
    assert np.allclose(np.linalg.norm(equal, axis=1), 1)


def test_metrics_match_worked_example():
    scores, true_authors = (
        -np.arange(200.0)[None],
        sparse.csr_array(([1, 1], ([0, 0], [3, 10])), (1, 200)),
    )
    recall, mrr, _, of_100 = compute_ranking_metrics(
        scores, true_authors, np.random.default_rng(0)
    )[0]
    assert (recall, mrr, of_100) == (0.5, 0.25, 1)
    assert compute_ranking_metrics(0 * scores, true_authors, np.random.default_rng(0))[
        0
    ].tolist() == [
        0,
        1 / 100.5,
        0.5,
        0,
    ]


@given(st.lists(st.integers(0, 4), min_size=4, max_size=30))
def test_auc_matches_scikit_learn(scores):
    true = np.arange(len(scores)) < 2
    actual = compute_ranking_metrics(
        np.array([scores], float), sparse.csr_array([true]), np.random.default_rng(0)
    )
    assert actual[0, 2] == pytest.approx(roc_auc_score(true, scores))
