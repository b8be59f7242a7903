import numpy as np
import pandas as pd
import pytest
import torch
from extracted import build_derek_tables, generate_rows
from graph_state import clear_graph, dump_graph
from in_memory import build_config, create_task, fit_model, train_learner
from scipy import sparse

from learners import LearnerError
from learners.arrays import to_object_array
from learners.derek.attributes import Attribute, is_class_like
from learners.derek.filling import Factors
from learners.derek.network import Retention
from learners.derek.task import assign_folds
from walklore import Walklore

GENERATED = generate_rows("derek", 0.4)
QUICK_SETTINGS = {"epochs": 3}


def build_tables(ratings=GENERATED["ratings"], users=GENERATED["users"]):
    return build_derek_tables(ratings, users)


def test_biases_and_filling_match_worked_example():
    stars = sparse.csr_array(np.float32([[5, 0, 0, 1, 4], [3, 3, 3, 3, 3], [5, 0, 5, 0, 0]]))
    factors = Factors.from_stars(stars, np.random.default_rng(0))
    actual = factors.mean, factors.compute_user_bias(stars)[0], factors.item_bias[1]
    assert actual == pytest.approx((3.5, -0.167, -0.5), abs=1e-3)
    p = factors.predict_stars(stars)
    top, dif = (
        (factors.fill_unrated(stars, method, 1) - stars).toarray() for method in ("top", "dif")
    )
    assert top[0] == pytest.approx([0, 0, p[0, 2] / 2.6, 0, 0]) and not top[1].any()
    assert dif[0] == pytest.approx([0, p[0, 1] / 2.6, 0, 0, 0])


def test_retention_matches_the_equations():
    block, x = Retention(3, build_config("derek", "paper", dimension=2)), torch.rand(1, 3)
    for weight in block.parameters():
        weight.data = torch.eye(*weight.shape) if weight.dim() == 2 else torch.zeros(2)
    o = x[:, :2] * x[:, :2].softmax(1)
    assert torch.allclose(block(x), o.tanh() * o.sigmoid() + o)


@pytest.mark.parametrize("variant", [{"fill": "dif"}, {"fill": "none"}, {"shared": False}])
def test_paper_variants_beat_the_majority_class(variant):
    actual, _, majority = train_learner(
        "derek", build_tables(), "paper", fill_count=10, learning_rate=0.005, **variant
    ).evaluation.rows
    assert actual["accuracy_sum"] > majority["accuracy_sum"] + 0.1


def test_attribute_classes_and_bands():
    rng = np.random.default_rng(0)
    ages, codes = (
        to_object_array(map(str, rng.integers(*r, 500))) for r in ((10, 70), (10_000, 99_999))
    )
    assert is_class_like("age", ages) and is_class_like("plan", to_object_array("ab" * 10))
    assert not is_class_like("area", codes) and not is_class_like("name", to_object_array("abcdef"))
    age = Attribute.from_values("age", ages)
    assert age.classes[age.encode_values(to_object_array(["17", "18", "70"]))].tolist() == [
        "under 18",
        "18-24",
        "56+",
    ]
    assert Attribute.from_values(
        "age", to_object_array(["01", "18", "", "01"])
    ).classes.tolist() == ["01", "18"]
    with pytest.raises(LearnerError, match="too many to be classes"):
        Attribute.from_values("zip", codes)


def test_held_out_labels_do_not_affect_their_predictions():
    def predict_per_fold(users):
        config = build_config("derek", **QUICK_SETTINGS)
        task = create_task("derek", build_tables(users=users), config)
        models = (fit_model("derek", config, f.training_data) for f in task.iterate_test_folds())
        ratings = task.all_data[held_out]
        return [np.hstack(m.build_predictor({}).compute_probabilities(ratings)) for m in models]

    users = GENERATED["users"].sort_values("user_id", ignore_index=True)
    held_out, changed = np.flatnonzero(assign_folds(users["user_id"]) == 3), users.copy()
    changed.loc[held_out, ["plan", "age"]] = "free", 99
    same = list(
        map(np.array_equal, predict_per_fold(users), predict_per_fold(changed), strict=True)
    )
    assert same == [False, False, False, True, False]


def test_shuffled_labels_score_at_chance():
    users = GENERATED["users"]
    shuffled = users.assign(user_id=np.random.default_rng(0).permutation(users["user_id"]))
    actual, _, majority = train_learner("derek", build_tables(users=shuffled)).evaluation.rows
    assert abs(actual["accuracy_sum"] - majority["accuracy_sum"]) < 3 * actual["se"]
    assert actual["log_loss_sum"] == pytest.approx(majority["log_loss_sum"], abs=0.15)


def test_rating_scale_has_no_effect():
    ratings = GENERATED["ratings"]
    scales = (ratings, ratings.assign(rating=5 * ratings["rating"] - 15))
    one, other = (
        train_learner("derek", build_tables(rows), **QUICK_SETTINGS).evaluation for rows in scales
    )
    assert one == other


@pytest.fixture(scope="module", name="client")
def create_rated_graph(server, tmp_path_factory):
    with Walklore(tmp_path_factory.mktemp("client"), environment=server) as lore:
        clear_graph(lore)
        lore.ingest("interactions", GENERATED["ratings"].assign(position=0))
        lore.ingest(
            "interactions",
            pd.DataFrame({"user_id": ["brief"], "item_id": "product-1", "position": 0}),
        )
        lore.ingest("users", GENERATED["users"].assign(name=lambda rows: "Name " + rows["user_id"]))
        yield lore


def read_guesses(client):
    return client.query(
        "MATCH (u:User)-[g:DEREK_GUESS]->() RETURN u.userId AS user, g.attribute AS a"
    )


def test_interactions_train_and_publish_no_guess_by_default(client):
    run = client.train("derek", settings=QUICK_SETTINGS)
    assert run.record["evaluation"]["protocol"].endswith("for age, plan.")
    assert set(client.predict("derek")["attribute"]) == {"age", "plan"}
    assert read_guesses(client).empty


def test_abstention_follows_min_confidence(client):
    default_rows, forced_rows = (
        client.predict("derek", settings={"min_confidence": c}) for c in (0.5, 0)
    )
    is_uncertain = (default_rows["probability"] < 0.5) | (default_rows["user_id"] == "brief")
    assert (
        (default_rows["value"] == "unknown") == is_uncertain
    ).all() and 0 < is_uncertain.mean() < 1
    assert len(forced_rows) == 2 * 81 and "unknown" not in set(forced_rows["value"])


def test_guesses_are_stored_apart_and_not_trained_on(client):
    client.unpublish("derek")
    before = dump_graph(client)
    runs = [
        client.train("derek", settings=QUICK_SETTINGS | {"attributes": "plan"}) for _ in range(2)
    ]
    assert runs[0].metrics.equals(runs[1].metrics)
    guessed = read_guesses(client)
    assert set(guessed["a"]) == {"plan"} and all(int(u[6:]) % 4 == 0 for u in guessed["user"])
    assert client.query("MATCH (u:User) RETURN count(u.plan) AS n")["n"][0] == 240
    audience = client.query("audience", {"item": "product-1", "attribute": "plan"})
    raters = set(GENERATED["ratings"].query("item_id == 'product-1'")["user_id"])
    assert audience["guessed"].sum() == len(raters & set(guessed["user"]))
    assert audience["declared"].sum() == sum(int(u[6:]) % 4 > 0 for u in raters)
    client.unpublish("derek")
    assert dump_graph(client) == before


def test_reveals_measures_disclosure(client):
    client.publish("derek")
    vector_accuracy, baseline_accuracy = client.reveals("derek", "plan")["accuracy"]
    assert vector_accuracy > baseline_accuracy + 0.2


def test_opted_out_user_is_removed_everywhere(client):
    user = read_guesses(client)["user"][0]
    assert len(client.query("inferred_profile", {"user": user})) == 1
    client.ingest("users", pd.DataFrame({"user_id": [user], "opt_out": True}))
    assert client.query("inferred_profile", {"user": user}).empty
    assert user not in set(client.predict("derek")["user_id"])
    assert (
        user
        not in client.train("derek", settings=QUICK_SETTINGS, publish=False).vectors("User").index
    )
    client.publish("derek", client.query("published_runs")["run"][0])
    assert user not in set(read_guesses(client)["user"])
    kept = client.query("MATCH (u {userId: $u}) RETURN keys(u) AS k", {"u": user})["k"][0]
    assert sorted(kept) == ["name", "optOut", "userId"]
