import json
import socket

import pandas as pd
import pytest
from extracted import generate_rows

QUICK_OPTIONS = ("--set", "dimension=8", "--set", "term_dimension=8", "--set", "epochs=1")


def get_error_line(result):
    """Return the single line that a failed command ends with."""
    assert result.exit_code == 1 and result.stdout == "" and "Traceback" not in result.stderr
    line = result.stderr.splitlines()[-1]
    assert line.startswith("Error: ") and line.endswith(".")
    return line


def test_unreachable_server_is_not_recorded_in_the_home(cli, tmp_path):
    (tmp_path / "home/home.json").unlink()
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        uri = f"bolt://127.0.0.1:{unused.getsockname()[1]}"
        assert f"cannot be reached at {uri}" in get_error_line(cli("train", "camel", NEO4J_URI=uri))
    assert not json.loads(cli("db", "status", "--json").stdout)["running"]
    assert cli("query", "RETURN 1").exit_code == 0


def test_wrong_password_is_reported_without_its_value(cli):
    line = get_error_line(cli("query", "RETURN 1", NEO4J_PASSWORD="not-this-one"))
    assert "refused the password" in line and "not-this-one" not in line


def test_malformed_line_is_reported(cli, lore, tmp_path):
    (tmp_path / "p.jsonl").write_text('{"id": "1", "title": "One"}\n{"id": "2", "title": \n')
    assert "p.jsonl, line 2" in get_error_line(cli("ingest", "papers", tmp_path / "p.jsonl"))
    assert lore.query("MATCH (n) RETURN n").empty


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "camel"], "run `walklore ingest papers FILE`"),
        (["train", "camel", "--set", "epoch=1"], "no setting 'epoch'"),
        (["train", "camel", "--set", "epochs=0"], "epochs cannot be '0'"),
        (["train", "camel", "--set", "meta_paths=AVA"], "goes from A to A"),
        (["train", "camel", "--preset", "best"], "no preset 'best'"),
        (["train", "camel", "--snapshot", "nowhere"], "not a snapshot"),
        (["predict", "camel"], "no run yet"),
        (["publish", "camel", "--run", "other"], "no run other"),
        (["query", "CREATE (:Mine)"], "pass --write"),
        (["query", "RETURN ("], "Neo4j refused the query"),
        (["query", "absent"], "no query 'absent'"),
        (["query", "reviewers"], "needs the parameter paper"),
        (["query", "reviewers", "--param", "papr=1"], "no parameter 'papr'"),
        (["walks", "APA", "a", "--walks", "100000000"], "in all"),
    ],
)
def test_usage_errors_give_one_sentence(cli, arguments, cause):
    assert cause in get_error_line(cli(*arguments))


def test_text_is_escaped_in_every_format(cli):
    def run_query(style):
        parameters = ("--param", "text==1+[red]\x1b[0m")
        return cli("query", "RETURN $text AS t, -1 AS n", *parameters, "--format", style).stdout

    assert json.loads(run_query("jsonl")) == {"t": "=1+[red]\x1b[0m", "n": -1}
    assert run_query("csv").splitlines()[1] == "'=1+[red]\x1b[0m,-1"
    assert run_query("table").splitlines()[2].split() == ["=1+[red]\\x1b[0m", "-1"]


def test_extract_train_evaluate_and_publish_separately(cli, lore, tmp_path):
    papers = generate_rows("camel", 0.2)["papers"]
    papers["id"] = papers["id"].str.removeprefix("paper-")
    papers.to_json(tmp_path / "p.jsonl", orient="records", lines=True)
    assert json.loads(cli("ingest", "papers", tmp_path / "p.jsonl", "--json").stdout)["rows"] == 185
    snapshot = cli("extract", "camel").stdout.strip()
    offline = cli(
        "train", "camel", "--snapshot", snapshot, *QUICK_OPTIONS, "--json", NEO4J_URI="none"
    )
    first = json.loads(offline.stdout)
    assert not first["published"] and lore.query("published_runs").empty
    assert "TF-IDF vote" in cli("evaluate", "camel").stdout
    assert first["id"] in cli("publish", "camel", "--force").stdout
    assert len(cli("query", "likely_authors", "--param", "paper=7").stdout.splitlines()) == 12

    assert cli("train", "camel", *QUICK_OPTIONS, "--seed", 1, "--no-publish").exit_code == 0
    assert lore.query("published_runs")["run"].tolist() == [first["id"]] != [lore.run("camel").id]
    pd.testing.assert_frame_equal(lore.predict("camel"), lore.predict("camel", run=first["id"]))
