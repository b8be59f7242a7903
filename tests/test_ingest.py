from dataclasses import replace

import pandas as pd
import pytest
from graph_state import clear_graph, dump_graph

from graphstore.kinds import KINDS
from walklore import Walklore, WalkloreError

ANN = {"id": "a", "name": "Ann", "org": "North"}
BOB = {"id": "b", "name": "Bob"}
ROWS = pd.DataFrame(
    [
        {
            "id": "2",
            "title": "Two",
            "authors": [BOB, ANN],
            "year": 2021,
            "references": ["007", "x"],
        },
        {"id": "007", "title": "`'\"}) DELETE <b>", "authors": [ANN], "year": 2019, "venue": "V"},
        {"id": "3", "title": "Bare"},
    ]
)


def query_rows(lore, cypher):
    return lore.query(cypher).to_numpy().tolist()


def test_papers_follow_the_schema(lore):
    receipt = lore.ingest("papers", ROWS)
    assert receipt["rows"] == receipt["counts"]["Paper"]["created"] == 3
    bylines = "MATCH (a:Author)-[w:WROTE]->(p:Paper) RETURN p.paperId, w.position, a.name"
    assert sorted(query_rows(lore, bylines)) == [
        ["007", 1, "Ann"],
        ["2", 1, "Bob"],
        ["2", 2, "Ann"],
    ]
    cited = "MATCH (p)-[:CITES]->(c)-[:PUBLISHED_IN]->(v:Venue) RETURN p.paperId, c.title, v.name"
    assert query_rows(lore, cited) == [["2", ROWS["title"][1], "V"]]
    members = "MATCH (a)-[m:AFFILIATED_WITH]->(o:Organization) RETURN a.name, o.name, m.since"
    assert query_rows(lore, members) == [["Ann", "North", 2019]]


def test_ingest_is_idempotent(lore):
    lore.ingest("papers", ROWS)
    before = dump_graph(lore)
    counts = lore.ingest("papers", ROWS)["counts"]
    assert dump_graph(lore) == before
    assert not any(count["created"] + count.get("removed", 0) for count in counts.values())
    assert (counts["Paper"]["matched"], counts["Author"]["matched"]) == (3, 2)


def test_file_order_has_no_effect(lore):
    lore.ingest("papers", ROWS)
    expected = dump_graph(lore)
    clear_graph(lore)
    for number in range(len(ROWS)):
        lore.ingest("papers", ROWS[number : number + 1])
    assert dump_graph(lore) == expected
    assert query_rows(lore, "MATCH (p {paperId: '2'}) RETURN p.unresolvedReferences") == [[["x"]]]


@pytest.mark.parametrize("same_file", [True, False])
def test_later_row_corrects_and_empty_cells_erase_nothing(lore, same_file):
    correction = pd.DataFrame([{"id": "007", "title": "New", "authors": [BOB], "venue": "W"}])
    lore.ingest("papers", *([pd.concat([ROWS, correction])] if same_file else [ROWS, correction]))
    query = "MATCH (a)-[:WROTE]->(p {year: 2019})-->(v:Venue) RETURN a.name, p.title, v.name"
    assert query_rows(lore, query) == [["Bob", "New", "W"]]


def test_invalid_last_row_writes_nothing(lore, monkeypatch):
    monkeypatch.setitem(
        KINDS, "papers", replace(KINDS["papers"], read_batch_size=1, write_batch_size=1)
    )
    with pytest.raises(WalkloreError, match="row 0: it has no id"):
        lore.ingest("papers", ROWS, pd.DataFrame([{"id": None, "title": "Four"}]))
    assert dump_graph(lore) == []


def test_interrupted_ingest_is_completed_by_a_rerun(lore, server, tmp_path, monkeypatch):
    monkeypatch.setitem(
        KINDS, "papers", replace(KINDS["papers"], read_batch_size=1, write_batch_size=1)
    )

    def interrupt_write(label, done, total):
        if (label, done) == ("Writing Paper nodes", 2):
            raise KeyboardInterrupt

    with (
        Walklore(tmp_path, environment=server, progress=interrupt_write) as interrupted,
        pytest.raises(KeyboardInterrupt),
    ):
        interrupted.ingest("papers", ROWS)
    assert query_rows(lore, "MATCH (p:Paper) RETURN count(p)") == [[2]]
    lore.ingest("papers", ROWS)
    after_rerun = dump_graph(lore)
    clear_graph(lore)
    lore.ingest("papers", ROWS)
    assert dump_graph(lore) == after_rerun
