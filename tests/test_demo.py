"""The demo from end to end, and then the shipped queries and commands on the graph it leaves."""

import html
import io
import json
import os
import re
import shutil
from urllib.parse import urlsplit
from urllib.request import urlopen

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from conftest import spawn_command
from extracted import generate_rows
from playwright.sync_api import expect, sync_playwright

from graphstore.queries import list_query_names
from graphstore.schema import LABELS, Schema
from learners import LEARNER_NAMES, graph
from walklore import Walklore, WalkloreError
from walklore.cli import main

LOOPBACK = {None, "localhost", "127.0.0.1"}
PAPERS = generate_rows("camel", 1)["papers"].set_index("id")


@pytest.fixture(scope="module", name="directory")
def run_demo(tmp_path_factory, server):
    path = tmp_path_factory.mktemp("demo")
    try:
        process = spawn_command(
            "demo", cwd=path, env=os.environ | server | {"WALKLORE_HOME": "real"}
        )
        output, errors = process.communicate()
        assert process.returncode == 0, errors
        (path / "output").write_text(output)
        yield path
    finally:
        Walklore(path / ".walklore-demo").db_stop()


@pytest.fixture(scope="module", name="demo")
def open_demo_home(directory):
    with Walklore(directory / ".walklore-demo") as lore:
        yield lore


def test_output_names_generated_data_and_browser_url(directory, demo):
    lines = (directory / "output").read_text().splitlines()
    assert "generated" in lines[0]
    assert lines[-1].endswith(demo.db_status()["browser"])
    assert not (directory / "real").exists()


def test_output_summarizes_each_learner(directory, demo):
    output = (directory / "output").read_text()
    assert len(output.splitlines()) <= 30
    for name in LEARNER_NAMES:
        margins = demo.run(name).record["evaluation"]["margins"]
        assert f"\n{name}: {margins['metric']} {margins['score']:.3f} " in output
    suggested_queries = re.findall(r"^  query (\w+)(.*)$", output, re.MULTILINE)
    assert len(suggested_queries) == len(LEARNER_NAMES)
    for name, options in suggested_queries:
        arguments = ["--home", directory / ".walklore-demo", "query", name, *options.split()]
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0 and "No rows" not in result.stderr, name


def test_run_records_dgl_version(demo):
    assert demo.run("dien").record["versions"]["dgl"] == graph.dgl.__version__


def test_shipped_queries_return_rows_for_their_examples(demo):
    for name in list_query_names("explore"):
        query = Schema().load_query(f"explore/{name}")
        rows = demo.query(name, query.examples)
        assert len(rows) and tuple(rows.columns) == query.columns, name


def test_graph_queries_match_table_queries(demo):
    user = {"user": "shopper-1", "top": 3}
    graph_items = [path[2]["itemId"] for path in demo.query("history_graph", user)["path"]]
    table_items = [
        demo.query(name, user)["item_id"].tolist() for name in ("recommendations", "history")
    ]
    assert graph_items == table_items[0] + table_items[1]
    user = {"user": "visitor-1", "top": 3}
    graph_items = [path[2]["poiId"] for path in demo.query("places", user)["path"]]
    assert graph_items == demo.query("history", user)["item_id"].tolist()
    assert {node["name"] for node in demo.query("graph_schema")["nodes"][0]} >= set(LABELS)
    assert demo.query("published_runs")["run"].tolist() == [
        demo.run(name).id for name in LEARNER_NAMES
    ]


@pytest.mark.parametrize(
    ("learner", "label", "query", "parameters"),
    [
        ("dien", "Item", "similar_items", {"item": "product-1"}),
        ("structrl", "User", "similar_users", {"user": "visitor-1"}),
        ("metapath2vec", "Paper", "nearest", {"id": "paper-1", "label": "Paper"}),
    ],
)
def test_vector_searches_match_python(demo, learner, label, query, parameters):
    vectors, key = demo.run(learner).vectors(label), next(iter(parameters.values()))
    cosines = vectors @ vectors.loc[key] / np.linalg.norm(vectors, axis=1)
    assert list(demo.query(query, parameters).iloc[:, 0]) == list(
        cosines.drop(key).nlargest(10).index
    )


@pytest.mark.parametrize(
    ("query", "source", "target"),
    [
        ("likely_authors", "Paper", "Author"),
        ("similar_authors", "Author", "Author"),
        ("similar_papers", "Paper", "Paper"),
    ],
)
def test_camel_searches_match_python(demo, query, source, target):
    sources, targets = (demo.run("camel").vectors(label) for label in (source, target))
    for key in sources.index[::40]:
        cosines = targets @ sources.loc[key] / np.linalg.norm(targets, axis=1)
        expected = cosines.drop(key, errors="ignore").nlargest(10).index
        assert demo.query(query, {source.lower(): key}).iloc[:, 0].tolist() == list(expected)


def test_reviewers_exclude_conflicts(demo):
    bylines = [{author["id"] for author in cell} for cell in PAPERS["authors"]]
    labs = {author["id"]: author["org"] for cell in PAPERS["authors"] for author in cell}
    own = {author["id"] for author in PAPERS["authors"]["paper-7"]}
    conflicts = {a for byline in bylines if byline & own for a in byline}
    conflicts |= {a for a in labs if labs[a] in {labs[author] for author in own}}
    ranked = demo.query("likely_authors", {"paper": "paper-7", "top": 300})["author_id"]
    expected = [author for author in ranked if author not in conflicts][:10]
    assert demo.query("reviewers", {"paper": "paper-7"})["author_id"].tolist() == expected


def test_anonymous_papers_get_ranker_predictions(demo):
    predicted = demo.predict("camel")
    assert set(predicted["paper_id"]) == {key for key in PAPERS.index if "anonymous" in key}
    for key, rows in predicted.groupby("paper_id"):
        stored = demo.query("predicted_authors", {"paper": key})
        assert stored["author_id"].tolist() == rows["author_id"].tolist()


def test_predict_input_stores_nothing(directory, demo):
    row = PAPERS.loc["anonymous-1"]
    paper = {"id": "007", **row[["title", "abstract", "references"]]}
    (directory / "new.jsonl").write_text(json.dumps(paper))
    command = ["--home", ".walklore-demo", "predict", "camel", "--input", "new.jsonl"]
    output, _ = spawn_command(*command, "--top", 3, "--format", "csv", cwd=directory).communicate()
    rows = pd.read_csv(io.StringIO(output), dtype={"paper_id": str})
    assert list(rows.columns) == ["paper_id", "author_id", "rank", "score"]
    assert set(rows["paper_id"]) == {"007"} and rows["rank"].tolist() == [1, 2, 3]
    stored = demo.query("predicted_authors", {"paper": "anonymous-1", "top": 3})
    assert rows["author_id"].tolist() == stored["author_id"].tolist()
    assert demo.query("MATCH (p:Paper {paperId: '007'}) RETURN p").empty


def test_damaged_run_and_later_format_are_refused(demo, tmp_path):
    run = demo.run("camel")
    assert {"format", "config", "seed", "versions", "evaluation", "curve"} <= run.record.keys()
    assert {path.suffix for path in run.path.iterdir()} == {".json", ".safetensors", ".parquet"}
    copy = shutil.copytree(run.path, tmp_path / "copy")
    (copy / "weights.safetensors").write_text("cut")
    with pytest.raises(WalkloreError, match="damaged"):
        demo.predict("camel", run=copy)
    (copy / "run.json").write_text(json.dumps(run.record | {"format": 99}))
    with pytest.raises(WalkloreError, match="later walklore"):
        demo.evaluate("camel", copy)


@pytest.mark.parametrize(
    ("learner", "columns", "settings"),
    [
        ("dien", {}, {"explain": 2}),
        ("dien", {"item_id": "nothing"}, {"explain": 2}),
        ("structrl", {}, {"profile": True}),
        ("structrl", {"time": "2024-01-01"}, {"at_time": True}),
        ("structrl", {"time": "2024-01-01", "category": "Nowhere"}, {}),
        ("derek", {}, {}),
    ],
)
def test_predict_only_unknown_ids(demo, learner, columns, settings):
    rows = demo.predict(
        learner, pd.DataFrame([{"user_id": "nobody", **columns}]), settings=settings
    )
    assert set(rows["user_id"]) == {"nobody"} and rows.notna().all(axis=None)


SCRIPT = "<script>window.hacked = 1</script>"


@pytest.fixture(scope="module", name="chromium")
def launch_chromium():
    if not shutil.which("chromium"):
        pytest.skip("Install Chromium to run the tests that drive a web browser.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture(name="tab")
def open_tab(chromium):
    """Fail the test if its page requests another host, or executes a user's text."""
    page, hosts = chromium.new_page(viewport={"width": 1400, "height": 1000}), set()
    page.set_default_timeout(60_000)

    def allow_loopback(route):
        hosts.add(host := urlsplit(route.request.url).hostname)
        route.continue_() if host in LOOPBACK else route.abort()

    page.route("**/*", allow_loopback)
    yield page
    assert hosts <= LOOPBACK and page.evaluate("window.hacked") is None
    page.close()


def test_browser_connects_plays_the_guide_and_draws_a_graph(directory, demo, tab):
    demo.query("MATCH (i:Item) SET i.title = $title", {"title": SCRIPT}, write=True)
    command = spawn_command("--home", ".walklore-demo", "browse", "--no-open", cwd=directory)
    try:
        tab.goto(command.stdout.readline().strip())
        tab.get_by_test_id("password").fill(demo.db_status()["password"])
        tab.get_by_test_id("connect").click()
        guide = tab.get_by_test_id("carousel")
        expect(guide).to_contain_text("Inferred profile", timeout=60_000)
        assert guide.locator("li b").count() == len(list_query_names("explore"))
        while guide.locator("h3").inner_text() != "Recommendations":
            tab.get_by_test_id("nextSlide").click()
        expect(guide.locator("table")).to_contain_text(SCRIPT)
        tab.get_by_test_id("previousSlide").click()
        guide.locator("pre.runnable i").first.click()
        expect(tab.locator("svg g.node").first).to_be_visible(timeout=60_000)
        assert tab.locator("svg g.node").count() > 8
        assert "shopper" in "".join(tab.locator("svg g.node text").all_text_contents())
        # A whole file, with its header and its CYPHER line, runs from Browser's editor.
        tab.locator("#monaco-main-editor").click()
        tab.keyboard.insert_text(demo.query_text("published_runs"))
        tab.get_by_test_id("editor-Run").click()
        frame = tab.get_by_test_id("frame").first
        expect(frame).to_contain_text(demo.run("dien").id, timeout=60_000)
    finally:
        command.terminate()
        command.communicate()


def test_guide_queries_run_unchanged(demo):
    with demo.browse() as browser_site, urlopen(f"{browser_site.url}guide.html") as response:
        statements = re.findall(r"runnable\">(.*?)</pre>", response.read().decode(), re.DOTALL)
    assert len(statements) == len(list_query_names("explore"))
    assert all(len(demo.query(html.unescape(statement))) for statement in statements)


@pytest.mark.parametrize("learner", LEARNER_NAMES)
def test_report_has_charts_and_no_user_ids(demo, tab, tmp_path, learner):
    path = demo.report(learner, tmp_path / "report.html")
    tab.goto(path.as_uri())
    assert tab.locator("figure svg:visible").count() >= 4
    assert not re.search(r"(shopper|visitor|rater|author)-\d", path.read_text())


def test_user_report_escapes_text(demo, tab, tmp_path):
    demo.query("MATCH (i:Item) SET i.title = $title", {"title": SCRIPT}, write=True)
    tab.goto(demo.report("dien", tmp_path / "dien.html", user="shopper-1").as_uri())
    assert SCRIPT in tab.locator("figure").last.inner_text()
    page = demo.report("structrl", tmp_path / "structrl.html", user="visitor-1").read_text()
    assert "The transition graph of visitor-1" in page
    with pytest.raises(WalkloreError, match="no history"):
        demo.report("dien", tmp_path / "none.html", user="nobody")
