"""DIEN's masking and batching, its protocol, and the results of `predict`."""

import numpy as np
import pandas as pd
import pytest
import torch
from extracted import generate_rows
from graph_state import clear_graph
from in_memory import (
    build_config,
    compute_vectors,
    create_model,
    create_task,
    fit_model,
    ignore_progress,
    predict_rows,
    train_learner,
)

from learners import LearnerError, training
from learners.dien.batches import Capacities, CaseTensors
from learners.dien.data import InteractionLog, ItemCatalog
from learners.dien.network import Dice
from learners.dien.sampling import CaseDataset
from walklore import Walklore

QUICK_SETTINGS = {"dimension": 8, "epochs": 2}
GENERATED = generate_rows("dien", 0.25)


def build_tables(events=GENERATED["interactions"], profiles=None):
    events = events.assign(order=events["time"] * 1000, hours=events["time"] // 3600 % 24)
    names = {"user_id": "user", "item_id": "items", "action": "actions"}
    defaults = {c: v for c, v in {"clicked": -1, "action": ""}.items() if c not in events}
    grouped = events.assign(**defaults).groupby("user_id").agg(list).reset_index()
    return {
        "histories": grouped.rename(columns=names),
        "items": GENERATED["items"].rename(columns={"item_id": "item"}).assign(eligible=True),
        "users": pd.DataFrame(profiles or [], columns=["user", "values"]),
    }


def build_log(data, config):
    return InteractionLog.from_tables(data, ItemCatalog(data["items"]), config, 0)


def build_scorer(model, log):
    return model.build_predictor({"items": log.items.table}).build_scorer(log)


def build_history(*numbers, user="new"):
    items = [f"product-{n}" for n in numbers]
    return pd.DataFrame({"user_id": user, "item_id": items, "time": range(len(items))})


def build_pairs(users, items):
    return pd.DataFrame({"user_id": users, "item_id": items, "time": None})


@pytest.fixture(scope="module", name="model")
def train_small_model():
    return train_learner("dien", build_tables(), **QUICK_SETTINGS, history=5).model


def score_history(model, events):
    return predict_rows(model, build_tables(events), build_pairs(["new"], ["product-9"]), 1)[
        "score"
    ][0]


def test_score_is_independent_of_batch_and_padding(model):
    events = pd.concat([build_history(7, 8), build_history(*range(1, 40), user="long")])
    queries = build_pairs(["long", "new", "nobody"], ["product-1", "product-9", "product-2"])
    together = predict_rows(model, build_tables(events), queries, 1)["score"][1]
    assert together == pytest.approx(score_history(model, build_history(7, 8)), abs=1e-5)


def test_history_keeps_the_latest_events(model):
    recent = score_history(model, build_history(4, 5, 6, 7, 8))
    assert score_history(model, build_history(200, 100, 4, 5, 6, 7, 8)) == pytest.approx(
        recent, abs=1e-5
    )
    assert score_history(model, build_history(4, 5, 6, 7, 8, 100, 200)) != pytest.approx(
        recent, abs=1e-3
    )


def test_score_short_histories_and_unknown_items(model):
    queries = build_pairs(
        ["nobody", "new", "new", "nobody"], ["product-9", "product-9", "other", "other"]
    )
    scores = predict_rows(model, build_tables(build_history(8)), queries, 1)["score"]
    assert np.isfinite(scores).all() and scores[1] > scores[2]


def test_shared_runs_and_padding_change_no_score_or_gradient(model):
    log = build_log(build_tables(build_history(3, 1, 4, 1, 5)), model.config)
    tensors = build_scorer(model, log).log
    cases = CaseTensors.from_cases(log.get_cases_before(np.arange(5)), 5)
    shared = {"is_run_start": torch.arange(5) == 0}
    results = []
    for options in ({}, shared, shared | {"capacities": Capacities(9, 23, 70)}):
        batch = tensors.collate_batch(cases, torch.tensor([[8, 20]] * 5), **options)
        e = model.network.embed_items(batch.items)
        logits, _ = model.network(e, *model.network.extract_interests(e, batch), batch)
        gradients = torch.autograd.grad(
            logits.sum(), list(model.network.parameters()), materialize_grads=True
        )
        results.append([logits, *gradients])
    for actual in results[1:]:
        torch.testing.assert_close(actual, results[0], atol=1e-4, rtol=1e-4)


def test_basket_items_share_user_and_time(model):
    events = build_history(1, 2, 3, 4, 5).assign(time=[0, 1, 1, 1, 2])
    log = build_log(build_tables(events), model.config)
    dataset = CaseDataset.from_log(log, build_scorer(model, log).log, model.config)
    pairs = set()
    for _ in range(30):
        drawn = dataset.collate_batch(torch.arange(5), torch.arange(5) == 0, Capacities())
        batch = drawn.batch
        others = batch.extra_items[len(drawn.negative_log_counts) :]
        targets = batch.candidates[drawn.basket_rows, 0]
        keys = model.vocabulary.items[batch.items.ids - 1]
        pairs |= set(zip(keys[targets.numpy()], keys[others.numpy()], strict=True))
    basket = ["product-2", "product-3", "product-4"]
    assert pairs == {(one, other) for one in basket for other in basket if one != other}


def test_row_updates_match_dense_quality(monkeypatch):
    expected = train_learner("dien", build_tables(), **QUICK_SETTINGS).evaluation.rows[0]["auc"]
    monkeypatch.setattr("learners.nn.optimizers.MAX_DENSE_ROWS", 100)
    result = train_learner("dien", build_tables(), **QUICK_SETTINGS)
    gradient = result.model.network.ids.grad
    assert gradient.is_sparse and len(gradient._values()) < len(gradient)
    assert result.evaluation.rows[0]["auc"] > expected - 0.03


def test_dice_matches_the_equation():
    dice, x = Dice(2).double().eval(), torch.randn(5, 2, dtype=torch.double, requires_grad=True)
    dice.mean.fill_(1)
    dice.square.fill_(5)
    dice.beta.data.fill_(0.3)
    gate = torch.sigmoid((x - 1) / 2)
    actual, expected = dice(x), gate * x + (1 - gate) * dice.beta * x
    gradients = (torch.autograd.grad(y.square().sum(), (x, dice.beta)) for y in (actual, expected))
    assert torch.allclose(actual, expected, atol=1e-4)
    assert all(torch.allclose(*pair, atol=1e-3) for pair in zip(*gradients, strict=True))


@pytest.mark.parametrize("auxiliary", ["pair", "softmax"])
def test_auxiliary_loss_predicts_the_next_item(auxiliary):
    """A network with no non-linearity would add the two, and rank items alike for every user."""
    config = build_config("dien", "paper", auxiliary=auxiliary, epochs=4, learning_rate=0.02)
    log = build_log(build_tables(), config)
    model = fit_model("dien", config, log)
    events = np.flatnonzero(np.diff(log.events.user, prepend=-1) == 0)
    following = log.events.item[events]
    candidates = np.column_stack([following, following[::-1]])
    scores = (
        build_scorer(model, log).score_candidates(log.get_cases_before(events), candidates).vector
    )
    assert (scores[:, 0] > scores[:, 1]).mean() > 0.7


@pytest.mark.parametrize("gru", ["agru", "aigru"])
def test_gru_variants_learn(gru):
    assert (
        train_learner("dien", build_tables(), **QUICK_SETTINGS, gru=gru).evaluation.rows[0]["auc"]
        > 0.7
    )


def test_simultaneous_events_are_shuffled_and_not_in_histories():
    events = build_history(*range(1, 31)).assign(time=[0] * 20 + [1] * 10)
    log = build_log(build_tables(events), build_config("dien"))
    assert log.get_cases_before(np.arange(30)).end.tolist() == [0] * 20 + [20] * 10
    assert sorted(log.events.item[:20]) == list(range(20)) != log.events.item[:20].tolist()


@pytest.mark.parametrize("split", ["time", "user"])
def test_test_events_affect_neither_checkpoint_nor_weights(split):
    events = GENERATED["interactions"]
    last = (
        events.groupby("user_id")["time"].transform("max")
        if split == "user"
        else events["time"].quantile(0.91)
    )
    changed = events.assign(item_id=events["item_id"].where(events["time"] < last, "product-1"))
    config, fitted = build_config("dien", **QUICK_SETTINGS, split=split), []
    for data in (events, changed):
        task, model = create_task("dien", build_tables(data), config), create_model("dien", config)
        curve = training.fit_model(
            model, task.validation_fold.training_data, "", ignore_progress, task
        )
        settings = task.tune_parameters(model.build_predictor(task.catalog))
        fitted.append(([e["validation"] for e in curve], settings, model.network.ids.tolist()))
    assert fitted[0] == fitted[1]


def test_impressions_give_calibrated_probabilities():
    rng = np.random.default_rng(0)
    user, time = rng.integers(200, size=20_000), rng.integers(10**7, size=20_000)
    spend = np.arange(200) % 50
    rate = 0.05 + 0.3 * (spend[user] >= 25) + 0.3 * (time // 3600 % 24 >= 12)
    items = [f"product-{n}" for n in rng.integers(1, 20, len(user))]
    events = pd.DataFrame(
        {
            "user_id": user,
            "item_id": items,
            "time": time,
            "clicked": 1 * (rng.random(len(user)) < rate),
        }
    )
    data = build_tables(events, [(n, [str(value)]) for n, value in enumerate(spend)])
    result = train_learner("dien", data, **QUICK_SETTINGS, user_properties="spend", history=5)
    actual, _, popularity = result.evaluation.rows
    assert actual["calibration_error"] < 0.04 and actual["log_loss"] < popularity["log_loss"] - 0.05
    queries = build_pairs(["3", "48"], "product-1").assign(
        time=[(3 * 3600 * 10**6, 0), (15 * 3600 * 10**6, 0)]
    )
    assert predict_rows(result.model, data, queries, 1)["score"].tolist() == pytest.approx(
        [0.05, 0.65], abs=0.12
    )


def test_unusable_log_is_refused():
    with pytest.raises(LearnerError, match="no history to learn"):
        train_learner("dien", build_tables(GENERATED["interactions"].assign(time=5)))
    with pytest.raises(LearnerError, match="No event has the action 'like'"):
        train_learner("dien", build_tables(), actions="like")


def test_train_on_few_events():
    model = train_learner("dien", build_tables(build_history(1, 2, 3)), **QUICK_SETTINGS).model
    assert len(predict_rows(model, build_tables(build_history(1)))) == 3


def test_only_selected_actions_form_histories():
    log = build_log(build_tables(), build_config("dien", actions="buy,cart"))
    assert set(log.actions[log.interest_log.events.action]) == {"buy", "cart"}
    assert log.count_seen_items().sum() == len(GENERATED["interactions"])


def test_published_vectors_rank_as_retrieval_does(model):
    users, items = compute_vectors(model, build_tables()).values()
    log = build_log(build_tables(), model.config)
    cases, is_allowed = log.get_current_cases(np.arange(5)), np.ones(len(log.items), bool)
    retrieved, _ = model.build_predictor(build_tables()).retrieve_candidates(
        build_scorer(model, log), cases, log.count_seen_items()[[-1] * 5], is_allowed, 5
    )
    assert (np.argsort(-users.values[:5] @ items.values.T)[:, :5] == retrieved).all()


@pytest.fixture(scope="module", name="shop")
def create_shop(server, tmp_path_factory):
    with Walklore(tmp_path_factory.mktemp("shop"), environment=server) as lore:
        clear_graph(lore)
        for kind, rows in GENERATED.items():
            lore.ingest(kind, rows)
        lore.train("dien", settings=QUICK_SETTINGS)
        yield lore


def predict_top_items(shop, top=10, **settings):
    return shop.predict(
        "dien", pd.DataFrame({"user_id": ["shopper-1"]}), top=top, settings=settings
    )


def test_published_recommendations_match_predict(shop):
    published, predicted = (
        shop.query("recommendations", {"user": "shopper-1"}),
        predict_top_items(shop, explain=3),
    )
    assert published["item_id"].tolist() == predicted["item_id"].tolist()
    assert published["because"].tolist() == predicted["because"].tolist()
    past = shop.query("history", {"user": "shopper-1", "top": 99})
    assert past["time"].is_monotonic_decreasing
    assert set(published["because"].sum()) <= set(past["item_id"])
    assert all(a == sorted(a, reverse=True) and 0 < sum(a) <= 1.001 for a in published["attention"])


def test_filters_apply_before_truncation(shop):
    seen = set(shop.query("history", {"user": "shopper-1", "top": 99})["item_id"])
    assert len(predict_top_items(shop, 300)) == 300 - len(seen) and not seen & set(
        predict_top_items(shop, 300)["item_id"]
    )
    assert len(predict_top_items(shop, 300, repeats=True)) == 300
    shop.query("MATCH (i:Item) SET i.inStock = i.itemId ENDS WITH '7'", write=True)
    assert predict_top_items(shop, eligible="inStock")["item_id"].str.endswith("7").sum() == 10


def test_new_event_affects_only_later_predictions(shop):
    before = predict_top_items(shop)
    shop.ingest("interactions", build_history(150, user="shopper-1").assign(time="2030-01-01"))
    assert predict_top_items(shop)["item_id"].tolist() != before["item_id"].tolist()
    pd.testing.assert_frame_equal(predict_top_items(shop, until="2030-01-01"), before)


@pytest.mark.parametrize("source", ["ratings", "checkins"])
def test_train_on_ratings_and_checkins(shop, source):
    rows = GENERATED["interactions"].assign(rating=1, category="Shop")
    shop.ingest(source, rows.assign(poi_id="at-" + rows["item_id"]))
    shop.train("dien", settings=QUICK_SETTINGS | {"source": source}, force=True)
    items = shop.query("recommendations", {"user": "shopper-2"})["item_id"]
    assert items.str.startswith("at-" if source == "checkins" else "product").sum() == 10
    left = shop.query(
        "MATCH (n:Item|POI) WHERE n.dienEmbedding IS NOT NULL RETURN DISTINCT labels(n)"
    )
    assert len(left) == 1
