"""Graphs that walklore did not load: mapping, `init`, `doctor`, and named models."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from conftest import get_quick_settings
from extracted import generate_rows
from graph_state import clear_graph, ingest_synthetic_rows
from hypothesis import given
from hypothesis import strategies as st
from manual_pages import read_code_blocks, read_commands

from graphstore.queries import list_query_names, read_query
from graphstore.schema import LABELS, RELATIONSHIPS, quote_name
from learners import LEARNER_NAMES, metapath
from walklore import WalkloreError

CUSTOM_NAMES = {name: f"{name[::-1].title()} x" for name in (*LABELS, *RELATIONSHIPS)} | {
    "User": "Kun`de"
}


def convert_graph(lore):
    """Rename everything, use integer keys and numeric times, and reverse every other type."""
    toml, keys = ['opt_out = "nein danke"'], {}
    for label, (key, *others) in LABELS.items():
        new_label = quote_name(CUSTOM_NAMES[label])
        renames = "".join(f"SET n.`{p[::-1]} p` = n.{p} REMOVE n.{p} " for p in others)
        rows = lore.query(
            f"MATCH (n:{label}) WITH n ORDER BY n.{key} WITH collect(n) AS ns "
            f"UNWIND range(1, size(ns)) AS number WITH ns[number - 1] AS n, number "
            f"WITH n, number, n.{key} AS old SET n:{new_label}, n.nr = number "
            f"REMOVE n:{label}, n.{key} {renames} RETURN old, number",
            write=True,
        )
        keys[label] = dict(rows.to_numpy())
        constraint = f"CREATE CONSTRAINT IF NOT EXISTS FOR (n:{new_label}) REQUIRE n.nr IS UNIQUE"
        lore.query(constraint, write=True)
        toml += [f'[{label}]\nlabel = "{CUSTOM_NAMES[label]}"\n{key} = "nr"']
        toml += [f'{p} = "{p[::-1]} p"' for p in others if label != "POI" and len(rows)]
    for number, (relationship, properties) in enumerate(RELATIONSHIPS.items()):
        stored = (
            lore.query(f"MATCH ()-[r:{relationship}]->() RETURN keys(r) AS k LIMIT 1")["k"].sum()
            or []
        )
        is_reversed, has_numeric_time = number % 2 == 0, relationship == "INTERACTED"
        values = ", ".join(
            f"`{p[::-1]}`: r.{p}{'.epochMillis' * (has_numeric_time and p == 'time')}"
            for p in stored
        )
        start, end = "ba" if is_reversed else "ab"
        lore.query(
            f"MATCH (a)-[r:{relationship}]->(b) "
            f"CREATE ({start})-[:`{CUSTOM_NAMES[relationship]}` {{{values}}}]->({end}) DELETE r",
            write=True,
        )
        toml += [
            f'[{relationship}]\ntype = "{CUSTOM_NAMES[relationship]}"',
            f"reversed = {str(is_reversed).lower()}",
        ]
        toml += [f'{p} = "{p[::-1]}"' for p in properties if p in stored] + [
            "convert_time = true"
        ] * has_numeric_time
    return "\n".join(toml), keys


@pytest.mark.slow
def test_learners_and_queries_work_with_custom_names(lore, tmp_path):
    for name in LEARNER_NAMES:
        ingest_synthetic_rows(lore, name, 0.25)
    standard = {
        name: lore.train(name, settings=get_quick_settings(name), publish=False)
        for name in LEARNER_NAMES
    }
    toml, keys = convert_graph(lore)
    (tmp_path / "walklore.toml").write_text(toml)
    path = (
        f"(:`{CUSTOM_NAMES['Paper']}`)-[:`{CUSTOM_NAMES['WROTE']}`]-(:`{CUSTOM_NAMES['Author']}`)"
    )
    for name, expected in standard.items():
        settings = get_quick_settings(name) | (
            {"meta_paths": path} if name == "metapath2vec" else {}
        )
        actual_metrics, expected_metrics = (
            lore.train(name, settings=settings, force=True).metrics,
            expected.metrics,
        )
        assert (
            (actual_metrics.iloc[:, 2] - expected_metrics.iloc[:, 2]).abs()
            <= 3 * expected_metrics["se"] + 1e-9
        ).all(), name

    numbers = {old: str(new) for label in keys.values() for old, new in label.items()}
    numbers |= {
        "paper-500": "7",
        "rater-4": numbers["rater-4"],
        "Paper": CUSTOM_NAMES["Paper"],
        "Author": CUSTOM_NAMES["Author"],
    }
    for name in set(list_query_names("explore")) - {"meta_path_walks"}:
        examples = read_query(f"explore/{name}").examples.items()
        assert len(lore.query(name, {k: numbers.get(v, v) for k, v in examples})), name
    assert len(lore.walks("APVPA", ["3"], steps=4)["nodes"][0]) == 5
    assert len(lore.walks(path, ["9"], steps=4)["nodes"][0]) == 5

    user = pd.DataFrame({"user_id": [numbers["shopper-1"]]})
    assert len(lore.predict("dien", user)) == 10
    lore.query(
        f"MATCH (n:{quote_name(CUSTOM_NAMES['User'])}) SET n.`nein danke` = true", write=True
    )
    assert lore.predict("dien", user).empty
    with pytest.raises(WalkloreError, match="integers"):
        lore.ingest("users", pd.DataFrame({"user_id": ["1"], "plan": ["x"]}))


@pytest.mark.parametrize("name", LEARNER_NAMES)
def test_load_order_changes_no_vector(lore, name):
    results = []
    for seed in (0, 1):
        clear_graph(lore)
        for kind, rows in generate_rows(name, 0.1).items():
            for part in np.array_split(np.random.default_rng(seed).permutation(len(rows)), 3):
                lore.ingest(kind, rows.iloc[part])
        run = lore.train(name, settings=get_quick_settings(name) | {"epochs": 1}, publish=False)
        results.append(pd.concat(map(run.vectors, run.record["labels"])))
    pd.testing.assert_frame_equal(*results, check_exact=True)


@pytest.fixture(name="shop")
def create_shop_graph(lore):
    """Create the graph that the manual starts from."""
    for statement in read_code_blocks("docs/own-graph.md", "cypher")[0].split(";")[:-1]:
        lore.query(statement, write=True)
    return lore


def test_documented_commands_map_and_query_a_graph(shop, cli, tmp_path):
    for arguments in read_commands("docs/own-graph.md"):
        result = cli(*arguments)
        assert result.exit_code == 0, (arguments, result.stderr)
        assert arguments[0] != "query" or len(result.stdout.splitlines()) > 5
    drafted = tomllib.loads((tmp_path / "walklore.toml").read_text())
    assert drafted == tomllib.loads(read_code_blocks("docs/own-graph.md", "toml")[0])
    assert "exists already" in cli("init").stderr
    assert set(shop.query("published_runs")["model"]) >= {"metapath2vec", "metapath2vec_small"}

    parameters = {"label": "Customer", "id": 1, "among": "Product", "top": 5}
    bought = shop.query("MATCH (:Customer {id: 1})-[:BOUGHT]->(p) RETURN p.sku AS id")["id"]
    new = shop.query("nearest", parameters | {"unlinked": True})
    python = shop.predict("metapath2vec", pd.DataFrame({"id": [1]}), top=5)
    assert (
        new["id"].tolist() == python["neighbour_id"].tolist() and not new["id"].isin(bought).any()
    )


MAPPING = read_code_blocks("docs/own-graph.md", "toml")[0]
BY_NAME = ('itemId = "sku"', 'itemId = "name"')


@pytest.mark.parametrize(
    ("change", "edit", "cause"),
    [
        ("MATCH (p:Product) SET p.name = 'x'", BY_NAME, "199 Product nodes repeat another's name"),
        ("CREATE (:Customer)", None, "1 of .* Customer nodes have no id"),
        ("CREATE (:Customer {id: 'x'})", None, "INTEGER and STRING"),
        ("UNWIND range(1, 2000) AS n CREATE (:Product {name: 'n' + n})", BY_NAME, "no index"),
        (None, ("convert_time = true", ""), "INTEGER values.*convert_time"),
        (None, ("convert_time = true", "reversed = true"), "other way round"),
        (None, ('label = "Customer"', 'label = "Costumer"'), "No node has the label Costumer"),
        (None, ('type = "BOUGHT"', 'type = "BUY"'), r"no \(:Customer\)-\[:BUY\]"),
        (None, ('time = "at"', 'time = "att"'), "no property att"),
        (None, ("userId", "userid"), r"\[User\] has 'userid', but takes only label, userId"),
        (None, ("[User]", "[User"), "walklore.toml cannot be used"),
    ],
)  # fmt: skip
def test_mapping_errors_are_found_before_training(shop, cli, tmp_path, change, edit, cause):
    if change:
        shop.query(change, write=True)
    (tmp_path / "walklore.toml").write_text(MAPPING.replace(*edit or ("", "")))
    with pytest.raises(WalkloreError, match=cause):
        shop.train("dien")
    assert cli("doctor").exit_code == 1 and not (tmp_path / "home/training").exists()


def test_custom_query_replaces_a_shipped_one(shop, tmp_path):
    shop.query(
        "MATCH (c:Customer)-[b:BOUGHT]->(p) SET c.tier = toString(c.id % 2) DELETE b "
        "CREATE (c)-[:WROTE]->(:Review {stars: 1 + c.id % 5})-[:ABOUT]->(p)",
        write=True,
    )
    (tmp_path / "walklore.toml").write_text(
        MAPPING + read_code_blocks("docs/own-graph.md", "toml")[1]
    )
    (query_path := tmp_path / "ratings.cypher").write_text(
        read_code_blocks("docs/own-graph.md", "cypher")[1]
    )
    query_path.write_text(query_path.read_text().replace(" AND NOT coalesce(c.optOut, false)", ""))
    shop.query("MATCH (c:Customer {id: 7}) SET c.optOut = true", write=True)
    run = shop.train("derek", settings={"attributes": "tier", "epochs": 2}, force=True)
    assert run.record["sizes"]["ratings.ratings"] == 199 * 6
    query_path.write_text(query_path.read_text().replace("AS ratings", "AS stars"))
    with pytest.raises(WalkloreError, match="must also return ratings"):
        shop.train("derek", settings={"attributes": "tier"})


def test_selective_filter_gives_a_full_and_exact_list(lore):
    lore.query("UNWIND range(1, 1900) AS n CREATE (:Part {id: n, rare: n % 200 = 0})", write=True)
    lore.query(
        "MATCH (p:Part) WITH p ORDER BY p.id WITH collect(p) AS ps UNWIND range(1, 1890) AS n "
        "WITH ps[n - 1] AS a, ps[n] AS b CREATE (a)-[:NEXT]->(b)",
        write=True,
    )
    run = lore.train("metapath2vec", settings={"epochs": 1, "dimension": 8}, force=True)
    assert (
        run.receipt[0]["without_vector"] == 9 and "no relationship" in run.receipt[0]["why_without"]
    )
    vectors = run.vectors("Part")
    expected = (vectors.loc[200::200] @ vectors.loc[1]).nlargest(8).index
    actual = lore.query("nearest", {"label": "Part", "id": "1", "eligible": "rare", "top": 8})
    assert actual["id"].tolist() == list(expected)


NAME = st.text("aB_ `:)-é", min_size=1, max_size=5)


@given(
    NAME,
    st.lists(st.tuples(NAME, NAME, st.sampled_from([True, False, None])), min_size=1, max_size=4),
)
def test_meta_path_round_trips(start, hops):
    steps = []
    for relationship, label, outgoing in [*hops, ("BACK", start, True)]:
        steps.append(
            metapath.Step(steps[-1].target if steps else start, relationship, label, outgoing)
        )
    assert metapath.parse_meta_path(metapath.format_meta_path(tuple(steps))) == tuple(steps)
