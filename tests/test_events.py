"""Ingesting interactions, ratings, check-ins, items and users."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pandas as pd
import pytest
from graph_state import dump_graph
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from graphstore import events
from graphstore.readers.times import parse_time
from walklore import Walklore, WalkloreError

NOON = 1_706_702_400_000_000


def build_log(*rows, columns=("user_id", "item_id", "time")):
    return pd.DataFrame(rows, columns=list(columns))


def read_events(lore, returned="u.userId, i.itemId, e.time.epochSeconds"):
    rows = lore.query(f"MATCH (u:User)-[e]->(i) RETURN {returned}")
    return sorted(rows.itertuples(index=False, name=None))


@pytest.mark.parametrize(
    "value",
    [
        1706702400, "1706702400.0", "1706702400000", "2024-01-31T12:00:00Z", "2024-01-31 12:00",
        "2024-01-31T13:00+01:00", "20240131120000", "31/01/2024 12:00", "1/31/2024 12:00 PM",
        "31.01.2024 12:00", "31 Jan 2024 12:00", "Wed Jan 31 12:00:00 +0000 2024",
        pd.Timestamp("2024-01-31 12:00"),
    ],
)  # fmt: skip
def test_parse_time_formats(value):
    assert parse_time(value)[0] == NOON


@pytest.mark.parametrize(
    "value", ["01/02/2024", "March", "12:00", "2024-13-01", "1 Jan 2024 9:00 CST"]
)
def test_ambiguous_time_is_refused(value):
    with pytest.raises(ValueError, match=r"date-order|not a date"):
        parse_time(value)


@pytest.mark.parametrize(
    ("row", "cause"), [("1.0,2,0", "save ids as text"), ("1,2,45304.5", "day number")]
)
def test_spreadsheet_numbers_are_refused(lore, tmp_path, row, cause):
    (tmp_path / "log.csv").write_text(f"user_id,item_id,time\n{row}\n")
    with pytest.raises(WalkloreError, match=cause):
        lore.ingest("interactions", tmp_path / "log.csv")


def test_date_order_resolves_ambiguity():
    assert (
        parse_time("01/02/2024", "dmy")
        == parse_time("2024-02-01")
        == parse_time("02/01/2024", "mdy")
    )


ROWS = st.lists(
    st.tuples(st.sampled_from("uv"), st.sampled_from("ij"), st.integers(-1, 1)),
    min_size=1,
    max_size=8,
)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(ROWS, ROWS, st.booleans())
def test_repeats_are_kept_and_overlaps_add_nothing(lore, monkeypatch, first, second, is_one_call):
    monkeypatch.setattr(events, "PARTITION_SIZE", 3)
    lore.query("MATCH (n) DETACH DELETE n", write=True)
    files = [build_log(*first), build_log(*second)]
    for sources in [files] if is_one_call else [files[:1], files[1:], files[:1]]:
        lore.ingest("interactions", *sources)
    assert read_events(lore) == sorted((Counter(first) | Counter(second)).elements())


def test_event_id_corrects_an_event(lore):
    columns = ("user_id", "item_id", "time", "event_id")
    lore.ingest(
        "interactions",
        build_log(("u", "i", 1, "a"), ("u", "i", 1, "b"), ("u", "i", 1, "b"), columns=columns),
    )
    lore.ingest("interactions", build_log(("u", "j", 2, "b"), columns=columns))
    assert read_events(lore) == [("u", "i", 1), ("u", "j", 2)]


def test_latest_rating_is_kept(lore):
    columns = ("user_id", "item_id", "rating", "time")
    lore.ingest(
        "ratings",
        build_log(("u", "i", 4, 20), ("u", "i", 1, 10), ("u", "j", 0, 10), columns=columns),
    )
    lore.ingest("ratings", build_log(("u", "i", 2, 15), ("u", "j", "3,5", 30), columns=columns))
    assert read_events(lore, "i.itemId, e.rating") == [("i", 4), ("j", 3.5)]


def test_concurrent_ingests_add_no_duplicates(lore, server, tmp_path):
    rows = build_log(*((f"u{n % 50}", f"i{n % 7}", n // 2) for n in range(2000)))
    lore.ingest("interactions", rows[:1])

    def ingest_rows(name):
        with Walklore(tmp_path / name, environment=server) as other:
            other.ingest("interactions", rows)

    with ThreadPoolExecutor() as pool:
        list(pool.map(ingest_rows, "ab"))
    assert len(read_events(lore)) == 2000


def test_checkins_keep_local_time_and_location(lore, tmp_path):
    line = f"7\t{'a' * 24}\t{'b' * 24}\tCafé\t40.5\t-73.9\t-300\tWed Jan 31 12:00:00 +0000 2024\n"
    (tmp_path / "tsmc.txt").write_text(line, encoding="latin-1")
    lore.ingest("checkins", tmp_path / "tsmc.txt")
    before = dump_graph(lore)
    lore.ingest("checkins", tmp_path / "tsmc.txt")
    actual = lore.query(
        "MATCH ()-[e]->(p)-->(c) RETURN e.time, e.time.hour, p.location.latitude, c.name"
    )
    assert actual.iloc[0].tolist() == [
        datetime.fromisoformat("2024-01-31T07:00-05:00"),
        7,
        40.5,
        "Café",
    ]
    assert dump_graph(lore) == before


def test_ingest_movielens_directory(lore, tmp_path):
    (tmp_path / "ratings.dat").write_text("1::20::5::900000000\n")
    (tmp_path / "users.dat").write_text("1::F::25::3::01234\n")
    (tmp_path / "movies.dat").write_text("20::Été (1999)::Drama|War\n", encoding="latin-1")
    for kind in ("ratings", "users", "items"):
        lore.ingest(kind, tmp_path)
    returned = "u.zip, u.age, e.rating, i.title, COUNT { (i)-->(:Category) }"
    assert read_events(lore, returned) == [("01234", "25", 5, "Été (1999)", 2)]
    with pytest.raises(WalkloreError, match="files that could be meant"):
        lore.ingest("checkins", tmp_path)


def test_empty_attribute_erases_nothing(lore):
    lore.ingest(
        "users", pd.DataFrame({"User ID": ["u", "v"], "plan": ["free", ""], "a`b": [1, None]})
    )
    lore.ingest("users", pd.DataFrame({"user_id": ["u"], "plan": [None], "Opt out": ["yes"]}))
    actual = lore.query("MATCH (u:User) RETURN u ORDER BY u.userId")["u"].tolist()
    assert actual == [{"userId": "u", "plan": "free", "a`b": "1", "optOut": True}, {"userId": "v"}]
