from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from extracted import generate_rows
from graph_state import clear_graph
from hypothesis import given
from hypothesis import strategies as st
from in_memory import compute_vectors, predict_rows, train_learner

from learners.structrl.data import VisitLog
from learners.structrl.substructures import find_cycle_edges, find_frequent_nodes
from walklore import Walklore, WalkloreError, snapshots

QUICK_SETTINGS = {"epochs": 2, "autoencoder_epochs": 3}
CHECKINS = generate_rows("structrl", 0.3)["checkins"]
LATER = CHECKINS[CHECKINS["user_id"] == "visitor-2"][:12].assign(user_id="visitor-1")
LATER["utc_time"] += 30 * 86_400


def list_cycles(graph, length):
    return [cycle for cycle in nx.simple_cycles(graph, length) if len(cycle) > 1]


@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(1, 2), st.floats(0.05, 0.6))
def test_cycle_edges_match_networkx(seed, length, min_moves, density):
    moves = np.random.default_rng(seed).poisson(density, (9, 9))
    actual = find_cycle_edges(torch.tensor(moves[None]).float(), length, min_moves)[0]
    listed = list_cycles(nx.DiGraph(moves >= min_moves), length)
    assert set(map(tuple, actual.nonzero().tolist())) == {
        e for c in listed for e in pairwise(c + c[:1])
    }


@given(st.integers(0, 10**6))
def test_frequent_nodes_match_networkx(seed):
    moves = np.random.default_rng(seed).poisson(0.2, (9, 9))
    degrees = {node: d for node, d in nx.DiGraph(moves).degree(weight="weight") if d}
    expected = [node for node, d in degrees.items() if d * len(degrees) > sum(degrees.values())]
    assert find_frequent_nodes(torch.tensor(moves[None]))[0].nonzero().ravel().tolist() == expected


@pytest.fixture(scope="module", name="city")
def create_city(server, tmp_path_factory):
    with Walklore(tmp_path_factory.mktemp("city"), environment=server) as lore:
        clear_graph(lore)
        lore.ingest("checkins", pd.concat([CHECKINS, CHECKINS[:5]]))
        lore.train("structrl", settings=QUICK_SETTINGS)
        yield lore


@pytest.fixture(scope="module", name="tables")
def extract_tables(city):
    return snapshots.load_snapshot(city.extract("structrl"), "structrl")


def test_cypher_and_training_see_the_same_subgraph(city):
    until = "2023-11-20T00:00Z"
    snapshot = snapshots.load_snapshot(
        city.extract("structrl", settings={"until": until}), "structrl"
    )
    visits, graph = VisitLog.from_tables(snapshot), city.transition_graph("visitor-1", until)
    user_rows = CHECKINS[
        (CHECKINS["user_id"] == "visitor-1")
        & (CHECKINS["utc_time"] < pd.Timestamp(until).timestamp())
    ]
    assert graph.size("weight") == len(user_rows) - 1
    graph.add_nodes_from([*visits.categories.keys, "other"])
    expected = nx.to_numpy_array(graph, [*visits.categories.keys, "other"]).ravel()
    assert (
        visits.count_transitions(visits.get_histories(np.array([0]))).toarray() == expected
    ).all()
    assert (visits.events.local_time - visits.events.time == -5 * 3600).all()


def test_routines_are_the_users_cycles(city):
    graph = city.transition_graph("visitor-3")
    expected = {
        (*c[c.index(min(c)) :], *c[: c.index(min(c))]): min(
            graph[a][b]["weight"] for a, b in pairwise(c + c[:1])
        )
        for c in list_cycles(graph, 3)
    }
    rows = city.query("routines", {"user": "visitor-3", "top": 1000})
    assert dict(zip(map(tuple, rows["circle"]), rows["times"], strict=True)) == expected
    assert len(rows) == len(expected) > 3


@pytest.mark.parametrize("at_time", [False, True])
def test_replayed_row_ignores_its_category_and_later_rows(city, at_time):
    def predict_replay(rows):
        return city.predict("structrl", rows, top=3, settings={"at_time": at_time})

    changed = LATER.copy()
    changed.iloc[6:, [1, 2]] = "Zoo"
    changed.iloc[7:, 3] += 5000
    if not at_time:
        changed.iloc[6, 3] += 1
    one, other = predict_replay(LATER), predict_replay(changed)
    assert one["row"].tolist() == np.repeat(range(12), 3).tolist()
    pd.testing.assert_frame_equal(one[:21], other[:21], atol=1e-6)
    assert not np.allclose(one["score"][21:], other["score"][21:])


def test_replay_ignores_stored_checkins_from_its_time(city):
    user_rows = CHECKINS[CHECKINS["user_id"] == "visitor-4"]
    stored = city.predict("structrl", user_rows[10:11], top=3)
    unseen = city.predict("structrl", user_rows[:11].assign(user_id="twin"), top=3)[-3:]
    assert np.allclose(stored["score"], unseen["score"], atol=1e-6)


def test_predict_at_time(city):
    queries = pd.DataFrame(
        {"user_id": "visitor-5", "time": [f"2024-01-01T{h}:30-05:00" for h in ("08", "12", "17")]}
    )
    user_rows = CHECKINS[CHECKINS["user_id"] == "visitor-5"]
    usual = user_rows.groupby((user_rows["utc_time"] // 3600 - 5) % 24)["category"].agg(
        lambda c: c.mode()[0]
    )
    predictions = city.predict("structrl", queries, top=1, settings={"at_time": True})
    assert predictions["category"].tolist() == usual[[8, 12, 17]].tolist()
    with pytest.raises(WalkloreError, match="at_time needs --input"):
        city.predict("structrl", settings={"at_time": True})


def test_published_rankings_match_predict(city):
    following, profile = (
        city.predict("structrl", top=5, settings={"profile": p}) for p in (False, True)
    )
    published = city.query("next_categories", {"user": "visitor-6"})["category"]
    assert published.tolist() == following["category"][following["user_id"] == "visitor-6"].tolist()
    best_rows = profile[profile["category"] == profile["category"][0]].nlargest(3, "score")
    visitors = city.query("likely_visitors", {"category": profile["category"][0], "top": 3})
    assert visitors["user_id"].tolist() == best_rows["user_id"].tolist()


@pytest.mark.parametrize("variant", [{"substructures": "nodes"}, {"substructures": "circles"}, {}])
def test_detector_beats_copying_its_input(tables, variant):
    detector, copying = train_learner(
        "structrl", tables, "paper", **QUICK_SETTINGS, **variant
    ).model.encoder.detector_accuracy
    assert 1 - detector < (1 - copying) / 2


def test_adversary_affects_the_encoder(tables):
    vectors = (
        compute_vectors(
            train_learner("structrl", tables, "paper", **QUICK_SETTINGS, adversary=a).model, tables
        )["User"]
        for a in (0, 0.1, 1)
    )
    none, weak, strong = (v.values for v in vectors)
    assert np.isfinite(none).all() and not np.allclose(weak, strong)


def test_train_on_few_checkins(tables):
    few = tables["visits"][:1].map(lambda cell: cell if isinstance(cell, str) else cell[:3])
    result = train_learner("structrl", {"visits": few}, **QUICK_SETTINGS)
    assert (
        not result.evaluation.rows
        and len(predict_rows(result.model, {"visits": few}, None, 1)) == 1
    )


def test_predict_user_added_after_training(city):
    city.ingest("checkins", LATER.assign(user_id="newcomer", poi_id="Zoo-1", category="Zoo"))
    predictions = city.predict("structrl", top=1, settings={"profile": True}).set_index("user_id")
    assert predictions["category"]["newcomer"] == "Zoo"
