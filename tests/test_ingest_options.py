"""--skip-bad, --column, --id-prefix, --dry-run, the receipt, and text that must stay text."""

import csv
import io
import json
from pathlib import Path

import pandas as pd
import pytest
from graph_state import dump_graph

from graphstore import events
from walklore import WalkloreError

MALFORMED_CSV = "user_id,item_id,rating\nu,a,4\nu,b,many\n,c,3\nu,d\nu,e,5\n"


def test_skip_bad_loads_valid_rows_and_lists_rejects(cli, lore, tmp_path):
    (path := tmp_path / "r.csv").write_text(MALFORMED_CSV)
    assert "r.csv, line 3: rating is 'many'" in cli("ingest", "ratings", path).stderr
    assert dump_graph(lore) == []
    receipt = json.loads(cli("ingest", "ratings", path, "--skip-bad", "--json").stdout)
    assert (receipt["rows"], receipt["skipped"], receipt["counts"]["RATED"]["created"]) == (2, 3, 2)
    rejects = [json.loads(line) for line in Path(receipt["rejects"]).read_text().splitlines()]
    assert [reject["line"] for reject in rejects] == [3, 4, 5]
    assert rejects[0]["cells"] == {"user_id": "u", "item_id": "b", "rating": "many"}


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ("u,a,13/01/2024\nu,a,01/02/2024", {}, "line 3.*--date-order"),
        ("u,a,13.01.2024\nu,a,01.02.2024", {}, "line 3.*--date-order"),
        ("u,a,13/01/2024", {"date_order": "mdy"}, "not a date in the order mdy"),
        ("u,a,soon\nu,b,later", {}, "no other row is valid"),
        ('u,a,1\nu,"b,2\nu,c,3', {}, "quotes do not pair up"),
    ],
)
def test_skip_bad_refuses_file_level_errors(lore, tmp_path, rows, options, cause):
    (path := tmp_path / "log.csv").write_text(f"user_id,item_id,time\n{rows}\n")
    with pytest.raises(WalkloreError, match=cause):
        lore.ingest("interactions", path, skip_bad=True, **options)


def test_dry_run_previews_without_a_server(cli, tmp_path):
    (path := tmp_path / "r.csv").write_text("Kunde;movieId;Note;user\n007;1;3,5;x\n")
    command = ("ingest", "ratings", path, "--column", "user_id=Kunde", "--dry-run")
    assert "--column NAME=HEADING" in cli(*command).stderr
    assert "no column Stern" in cli(*command, "--column", "rating=Stern").stderr
    result = cli(*command, "--column", "rating=note", "--json", NEO4J_URI="none")
    summary = json.loads(result.stdout)
    assert summary["preview"] == [{"user_id": "007", "item_id": "1", "rating": 3.5}]
    assert summary["files"][0]["columns"]["item_id"] == "movieId"
    assert "Would load 1 rows" in cli(*command, "--column", "rating=note").stdout


def test_id_prefix_separates_colliding_ids(lore):
    rows = pd.DataFrame({"id": ["1", "2"], "title": "T", "authors": "a", "references": [None, "1"]})
    lore.ingest("papers", rows)
    assert lore.ingest("papers", rows)["counts"]["Paper"] == {"created": 0, "matched": 2}
    assert lore.ingest("papers", rows, id_prefix="x:")["counts"]["Paper"]["created"] == 2
    actual = lore.query(
        "MATCH (a:Author)-->(p)-[:CITES]->(c) RETURN a.authorId, p.paperId, c.paperId"
    )
    assert sorted(actual.to_numpy().tolist()) == [["a", "2", "1"], ["x:a", "x:2", "x:1"]]


def test_correction_moves_event_to_another_user(lore):
    for user in ("wrong", "right"):
        row = {"user_id": user, "item_id": "i", "time": 1, "event_id": "e"}
        lore.ingest("interactions", pd.DataFrame([row]))
    assert lore.query("MATCH (u)-[:INTERACTED]->() RETURN u.userId AS u")["u"].tolist() == ["right"]


def test_hubs_are_written_in_small_transactions(lore, monkeypatch):
    monkeypatch.setattr(events, "PARTITION_SIZE", 10)
    monkeypatch.setattr(events, "MAX_COMPARED_EVENTS", 5)
    log = pd.DataFrame({"user_id": ["hub"] * 70 + list("abcdef") * 3, "item_id": "i", "time": 1})
    counts = [lore.ingest("interactions", log)["counts"]["INTERACTED"] for _ in range(2)]
    assert [(count["created"], count["matched"]) for count in counts] == [(88, 0), (0, 88)]


def test_special_text_round_trips(cli, lore, tmp_path):
    texts = ["NA", "null", "1234567890123456789", "=1+1", "`'\"}) DELETE n //", "<script>$x\\u0060"]
    with (path := tmp_path / "items.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("item_id", "title"), *zip(texts, texts, strict=True)])
    lore.ingest("items", path)
    query = ("query", "MATCH (i:Item) RETURN i.itemId AS id, i.title AS title ORDER BY id")
    rows = map(json.loads, cli(*query, "--format", "jsonl").stdout.splitlines())
    assert list(rows) == [{"id": text, "title": text} for text in sorted(texts)]
    cells = [row[0] for row in csv.reader(io.StringIO(cli(*query, "--format", "csv").stdout))]
    assert set(cells[1:]) == {*texts, "'=1+1"} - {"=1+1"}
