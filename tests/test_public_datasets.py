"""The public data sets' layouts, on invented rows."""

import gzip
import json
import zipfile

import pytest

from graphstore import StoreError
from graphstore.kinds import KINDS
from graphstore.readers import formats
from graphstore.readers.layout import ReadOptions
from graphstore.readers.reader import Reader

WORK = {
    "id": "W1",
    "title": None,
    "display_name": "On Tides",
    "publication_year": 2020,
    "primary_location": {"source": {"display_name": "Sea"}},
    "authorships": [
        {"author": {"id": "A1", "display_name": "Ann"}, "institutions": [{"display_name": "N"}]},
        {"author": {"id": None, "display_name": "Bob"}, "institutions": []},
        {"author": {}, "raw_author_name": "Cy"},
    ],
    "abstract_inverted_index": {"rise": [1], "tides": [0, 2]},
    "referenced_works": ["W0"],
}
ANN, BOB, CY = ({"id": name, "name": name, "org": None} for name in ("Ann", "Bob", "Cy"))
TIDES = {"id": "W1", "title": "On Tides", "abstract": "tides rise tides", "venue": "Sea"}
TIDES |= {"year": 2020, "references": ["W0"], "authors": [ANN, BOB]}
FROM_OPENALEX = TIDES | {"authors": [ANN | {"id": "A1", "org": "N"}, BOB, CY]}
V13 = """[
{ "_id": "W1", "title": "On Tides", "abstract": "tides rise tides", "references": ["W0"],
  "venue": {"raw": "Sea"}, "authors": [{"name": "Ann"}, {"_id": "", "name": "Bob"}, {}],
  "year": NumberInt(2020)
}]"""
V12 = TIDES | {"n_citation": 0, "abstract": None}
V12["indexed_abstract"] = {"InvertedIndex": WORK["abstract_inverted_index"]}
RATING = {"user_id": "A0123456789", "item_id": "B000000001", "rating": 4.0, "time": (10**15, 0)}
LAMP = {"item_id": "B1", "category": "Lamps", "title": "Lamp & shade"}
HEX = "0" * 24

CASES = [
    ("papers", "works.jsonl", json.dumps(WORK), FROM_OPENALEX),
    ("papers", "page.json", json.dumps({"meta": {}, "results": [WORK], "x": []}), FROM_OPENALEX),
    ("papers", "v13.json", V13, TIDES),
    ("papers", "v12.json", f"[\n{json.dumps(V12)}\n]", TIDES),
    ("papers", "v9.txt", "#*On Tides\n#@Ann, Bob\n#t2020\n#cSea\n#indexW1\n#%W0\n#!tides rise\ntides\n", TIDES),
    ("papers", "vis.csv", "Journal,Year,Title,DOI,Abstract,AuthorNames-Deduped,InternalReferences\nSea,2020,On Tides,W1,tides rise tides,Ann;Bob,W0", TIDES),
    ("ratings", "2014.csv", "A0123456789,B000000001,4.0,1000000000\n", RATING),
    ("ratings", "2018.csv", "B000000001,A0123456789,4.0,1000000000\n", RATING),
    ("ratings", "2018.json", '{"overall": 4.0, "reviewerID": "A0123456789", "asin": "B000000001", "unixReviewTime": 1000000000}', RATING),
    ("ratings", "2023.jsonl", '{"rating": 4, "asin": "x", "parent_asin": "B000000001", "user_id": "A0123456789", "timestamp": 1000000000000}', RATING),
    ("ratings", "a.inter", "user_id:token\titem_id:token\trating:float\ttimestamp:float\nA0123456789\tB000000001\t4\t1000000000\n", RATING),
    ("items", "2014.json", "{'asin': 'B1', 'title': 'Lamp &amp; shade', 'categories': [['Home', 'Lamps']]}", LAMP),
    ("items", "2018.json", '{"asin": "B1", "title": "Lamp & shade", "category": ["Home", "Lamps"], "main_cat": "Home"}', LAMP),
    ("items", "2023.jsonl", '{"parent_asin": "B1", "title": "Lamp & shade", "categories": [], "main_category": "Lamps"}', LAMP),
    ("items", "a.item", "item_id:token\ttitle:token\tcategories:token_seq\nB1\t\"Lamp\tshade\"\t'Home', 'Lamps'\n", LAMP | {"title": "Lamp\tshade"}),
    ("items", "u.item", "1|Été|||" + "|0|1|1" + "|0" * 16 + "\n", {"item_id": "1", "title": "Été", "genres": ["Action", "Adventure"]}),
    ("users", "a.user", "user_id:token\tzip:token\n1\t007\n", {"user_id": "1", "attributes": {"zip": "007"}}),
    ("interactions", "UserBehavior.csv", "1,2,3,pv,1000000000\n", {"user_id": "1", "item_id": "2", "category": "3", "action": "pv", "time": (10**15, 0)}),
    ("checkins", "nyc.txt", f"1\t{HEX}\t{HEX}\tCafé\t1.5\t2\t-60\tSun Sep 09 01:46:40 +0000 2001\n", {"user_id": "1", "poi_id": HEX, "category": "Café", "latitude": 1.5, "longitude": 2, "tz_offset_min": -60, "time": (10**15, 0)}),
]  # fmt: skip


def read_rows(kind, source):
    batches = Reader(KINDS[kind].layout, 1000, ReadOptions()).read_batches(source)
    return [
        {name: cell for name, cell in zip(batch, row, strict=True) if cell is not None}
        for batch in batches
        for row in zip(*batch.values(), strict=True)
    ]


@pytest.mark.parametrize(("kind", "name", "text", "expected"), CASES, ids=[c[1] for c in CASES])
def test_read_from_file_and_from_zip(tmp_path, kind, name, text, expected):
    (tmp_path / name).write_bytes(text.encode("latin-1"))
    with zipfile.ZipFile(tmp_path / "set.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / name, f"set/{name}")
    assert read_rows(kind, tmp_path / name) == read_rows(kind, tmp_path / "set.zip") == [expected]


def test_part_files_load_together_but_two_cities_do_not(tmp_path):
    for day in "12":
        (tmp_path / day).mkdir()
        (tmp_path / day / "part_000.gz").write_bytes(gzip.compress(json.dumps(WORK).encode()))
    assert read_rows("papers", tmp_path) == [FROM_OPENALEX] * 2
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        for city in ("NYC", "TKY"):
            archive.writestr(f"dataset_TSMC2014_{city}.txt", CASES[-1][2].encode("latin-1"))
    with pytest.raises(StoreError, match=r"name one, such as .*both.zip/dataset_TSMC2014_NYC.txt"):
        read_rows("checkins", tmp_path / "both.zip")
    assert read_rows("checkins", tmp_path / "both.zip/dataset_TSMC2014_TKY.txt") == [CASES[-1][3]]


def test_json_array_streams_and_truncation_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_LINE_LENGTH", 200)
    ids = [10**18 + n for n in range(5000)]
    text = json.dumps([{"item_id": n, "title": "NumberInt(1), ]"} for n in ids], indent=1)
    (path := tmp_path / "items.json").write_text(text)
    assert read_rows("items", path) == [
        {"item_id": str(n), "title": "NumberInt(1), ]"} for n in ids
    ]
    for broken, line in ((text[:-2], 20_001), (text[:-20], 19_998), (text + "[]", 20_002)):
        path.write_text(broken)
        with pytest.raises(StoreError, match=f"line {line}:"):
            read_rows("items", path)
