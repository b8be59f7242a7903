"""Cypher and DGL walk the same meta-paths, with the probabilities worked out by hand."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from graph_state import clear_graph
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import chisquare

from learners.camel.data import Corpus
from learners.camel.paths import parse_letter_path
from learners.camel.walks import find_window_pairs
from learners.graph import Walker
from learners.metapath import Step
from learners.metapath2vec.data import Heterograph
from walklore import snapshots
from walklore.walks import build_hops

WALK_COUNT = 4000
PAPERS = pd.DataFrame(
    [
        ("1", [("a", "north"), ("b", "north")], "v", 2000, ["2", "3", "late"]),
        ("2", [("b", "south"), ("c", "south")], "v", 2001, []),
        ("3", [("a", "south")], "w", 2002, ["late"]),
        ("4", [("a", None)], None, 2002, []),
        ("late", [("a", "east"), ("c", "north"), ("z", "north")], "v", 2003, ["1"]),
    ],
    columns=["id", "authors", "venue", "year", "references"],
).assign(title="T")
PAPERS["authors"] = [[{"id": a, "org": org} for a, org in cell] for cell in PAPERS["authors"]]

# One over the probability of each walk from a, before 2003.
EXPECTED = {
    "APA": {"a1a": 6, "a1b": 6, "a3a": 3, "a4a": 3},
    "APPA": {"a12b": 12, "a12c": 12, "a13a": 6, "a33a": 3, "a44a": 3},
    "APVPA": {"a1v1a": 12, "a1v1b": 12, "a1v2b": 12, "a1v2c": 12, "a3w3a": 3, "a4": 3},
    "AOA": {"anortha": 4, "anorthb": 4, "asoutha": 6, "asouthb": 6, "asouthc": 6},
}


def draw_dgl_walks(lore, letters):
    corpus = Corpus.from_tables(snapshots.load_snapshot(lore.extract("camel"), "camel"))
    past, _ = corpus.split_papers(np.flatnonzero(corpus.years < 2003), np.array([], int))
    keys = {"A": past.authors, "P": past.papers, "V": "vw", "O": ["east", "north", "south"]}
    walks = Walker(past.get_relations(), parse_letter_path(letters)).draw_walks(
        np.zeros(WALK_COUNT, int), len(letters) - 1, 1
    )
    return [[keys[k][n] for k, n in zip(letters, walk, strict=True) if n >= 0] for walk in walks]


def draw_cypher_walks(lore, letters):
    return lore.walks(letters, ["a"], walks=WALK_COUNT, steps=len(letters) - 1, before=2003)[
        "nodes"
    ]


@pytest.mark.parametrize("draw", [draw_cypher_walks, draw_dgl_walks])
@pytest.mark.parametrize("letters", EXPECTED)
def test_walks_follow_the_exact_distribution_before_the_cutoff(lore, letters, draw):
    lore.ingest("papers", PAPERS)
    counts, expected = Counter(map("".join, draw(lore, letters))), EXPECTED[letters]
    assert counts.keys() == expected.keys()
    assert (
        chisquare([counts[w] for w in expected], [WALK_COUNT / n for n in expected.values()])[1]
        > 0.001
    )


def test_cypher_walks_are_deterministic_for_any_load_order(lore):
    def draw_walks(seed):
        return lore.walks("APPA", ["a", "b"], walks=20, steps=12, seed=seed)["nodes"].tolist()

    lore.ingest("papers", PAPERS)
    first = draw_walks(1)
    clear_graph(lore)
    lore.ingest("papers", PAPERS[::-1])
    assert draw_walks(1) == first != draw_walks(2)
    assert {len(nodes) for nodes in first} == {13}
    assert any("late" in nodes for nodes in first)


@pytest.mark.parametrize("letters", EXPECTED)
def test_shipped_query_draws_the_same_walks(lore, gateway, letters, monkeypatch):
    monkeypatch.setattr("graphstore.walks.WALKS_PER_CHUNK", 25)
    monkeypatch.setattr("graphstore.walks.NODES_PER_QUERY", 2)
    lore.ingest("papers", PAPERS)
    lore.query("MATCH (a:Author {authorId: 'c'}) SET a.optOut = true", write=True)
    starts, options = (
        ["a", "absent", "c", "b"],
        {"walks": 10, "steps": 7, "before": 2003, "seed": -5},
    )
    parameters = {"authors": starts, "path": build_hops(gateway, letters), **options}
    expected = lore.query("meta_path_walks", parameters).to_numpy().tolist()
    assert (
        len(expected) == 20
        and lore.walks(letters, starts, **options).to_numpy().tolist() == expected
    )


@given(st.lists(st.integers(0, 2), min_size=13, max_size=13), st.integers(3, 12), st.integers(1, 6))
def test_window_pairs_skip_optional_steps_not_taken(walk, length, window):
    nodes = [
        (kind, node)
        for index, (kind, node) in enumerate(zip("APP" * 5, walk, strict=False))
        if index % 3 != 2 or node != walk[index - 1]
    ][:length]
    expected = [
        (paper, author)
        for i, (kind, paper) in enumerate(nodes)
        for j, (other, author) in enumerate(nodes)
        if kind + other == "PA" and abs(i - j) <= window
    ]
    actual = find_window_pairs(np.array([walk]), parse_letter_path("APPA"), length, window)
    assert sorted(map(tuple, actual.T.tolist())) == sorted(expected)


def test_removed_link_is_gone_in_every_type_and_direction():
    full = sparse.csr_array(np.ones((2, 2), np.float32))
    patterns = ("A", "BOUGHT", "B"), ("A", "VIEWED", "B"), ("B", "SENT", "A"), ("A", "KNOWS", "A")
    graph = Heterograph({"A": [0, 1], "B": [0, 1]}, dict.fromkeys(patterns, full))
    remaining = graph.remove_links(Step(*patterns[0]), np.array([0]), np.array([1])).relations
    removed = [np.argwhere(remaining[pattern].toarray() == 0).tolist() for pattern in patterns]
    assert removed == [[[0, 1]], [[0, 1]], [[1, 0]], []]
