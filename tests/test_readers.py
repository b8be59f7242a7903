import csv
import gzip
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphstore import StoreError
from graphstore.kinds import KINDS
from graphstore.readers.formats import MAX_LINE_LENGTH
from graphstore.readers.layout import ReadOptions
from graphstore.readers.reader import Reader

CLEAN = "id,title,authors,year,references\n007,Été,A One; B Two,2020,\nNA,Two,B Two,2021,007\n"


def read_papers(source, **options):
    batches = Reader(KINDS["papers"].layout, 1000, ReadOptions(**options)).read_batches(source)
    return [
        dict(zip(b, row, strict=True)) for b in batches for row in zip(*b.values(), strict=True)
    ]


def write_file(directory, content, name="papers.csv"):
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory / name


def test_ids_stay_text(tmp_path):
    first, second = read_papers(write_file(tmp_path, CLEAN))
    assert (first["id"], second["id"], second["references"]) == ("007", "NA", ["007"])
    assert [author["id"] for author in first["authors"]] == ["A One", "B Two"]
    assert (first["year"], first["abstract"]) == (2020, None)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("A One; B Two", '"A One; B Two"').replace(",", ";"),
        CLEAN.replace("\n", "\n\n,,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("id,title", "Paper ID, TITLE").replace("2020", "2020.0"),
        CLEAN.replace("A One; B Two", "\"['A One', 'B Two']\""),
        "Papers by title, 2024\n\n" + CLEAN,
    ],
)
def test_file_variants_give_the_same_rows(tmp_path, content):
    assert read_papers(write_file(tmp_path, content)) == read_papers(write_file(tmp_path, CLEAN))


def test_containers_give_the_same_rows(tmp_path):
    expected = read_papers(write_file(tmp_path, CLEAN))
    frame = pd.DataFrame(expected)
    frame.to_parquet(tmp_path / "papers.parquet")
    lines = "".join(json.dumps(row) + "\n" for row in expected).encode()
    assert read_papers(frame) == read_papers(tmp_path / "papers.parquet") == expected
    assert read_papers(write_file(tmp_path, gzip.compress(lines), "papers.jsonl.gz")) == expected
    assert read_papers(write_file(tmp_path, CLEAN.encode("cp1252")), encoding="cp1252") == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            '{"id": "1", "title": "a"}\n\n{"id": "2", "tit',
            "line 3: it is not one whole JSON object",
        ),
        ('{"id": "1", "title": "a"}\n[1]\n', "line 2: it is not one JSON object"),
        ('{"title": "a"}', "line 1: it has no column id"),
        ('{"id": "", "title": "a"}', "line 1: it has no id"),
        ('{"id": "1", "title": {"a": 1}}', "line 1: title is .* not text"),
        ('{"id": 1e30, "title": "a"}', "lost digits"),
        ('{"id": "1", "title": "\\ud800"}', "line 1: title holds a broken character"),
        ('{"id": "1", "title": "a", "authors": [{"org": "x"}]}', "neither id nor name"),
        ('id,title,year\n1,"two\nlines",2020\n2,b,soon\n', "line 4: year is 'soon'"),
        ("id,title\n1,a,b\n", "line 2: it has 3 cells where the header has 2"),
        ('id,title\n1,"a\n2,b\n', "line 2: its quotes do not pair up"),
        ('id,title,authors\n1,a,"Ann One, Bob Two"\n', "one name or several"),
        ("id,title\n1,a\nTotal,1\n", "line 3: it looks like a spreadsheet's total"),
        ("id,name\n1,a\n", "no column title"),
        ("id,title,Title\n1,a,b\n", "two columns are called title"),
        ("id,title\n", "holds no rows"),
        ("", "holds no rows"),
        (CLEAN.encode("cp1252"), "not utf-8 text"),
        pytest.param(f"id,title\n{'x' * 1001},a\n", "id is longer than 1000", id="long id"),
        pytest.param(
            "id,title\n1," + "x" * MAX_LINE_LENGTH, "line 2: it is longer than", id="long line"
        ),
    ],
)
def test_errors_name_the_line_and_the_cause(tmp_path, content, cause):
    with pytest.raises(StoreError, match=f"papers.csv.*{cause}"):
        read_papers(write_file(tmp_path, content))


def test_missing_or_truncated_file_is_refused(tmp_path):
    with pytest.raises(StoreError, match="No such file"):
        read_papers(tmp_path / "absent.csv")
    with pytest.raises(StoreError, match="cannot be read"):
        read_papers(write_file(tmp_path, gzip.compress(CLEAN.encode())[:-12], "papers.csv.gz"))


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\ufeff"), min_size=1, max_size=20)


@given(st.lists(TEXT.filter(lambda t: t == t.strip()), min_size=1), st.sampled_from(",;\t|"))
def test_any_text_round_trips_with_any_delimiter(tmp_path_factory, titles, delimiter):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("id", "title"), *enumerate(titles)])
    assert [row["title"] for row in read_papers(path)] == titles
