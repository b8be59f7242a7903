"""Descriptions of public data sets, for the common reader."""

import ast
import html
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Record = dict[str, Any]

GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)


@dataclass(frozen=True)
class HeaderlessFormat:
    """Recognised by its first line, and by its name where that line is not distinctive."""

    name: str
    delimiter: str
    headings: str
    """Separated by spaces."""
    first_line: str
    file: str = ""
    encoding: str = "latin-1"

    def matches_file(self, file: str, line: bytes) -> bool:
        return bool(re.match(self.file, file) and re.match(self.first_line.encode(), line))


_ASIN = "(B[0-9A-Z]{9}|[0-9]{9}[0-9X])"
_REVIEWER = "A[0-9A-Z]{9,27}"
_RATED = r"[\d.]+,\d+\s*$"
HEADERLESS_FORMATS = (
    HeaderlessFormat(
        "MovieLens 1M", "::", "user_id item_id rating time", r"\d+::\d+::[\d.]+::\d+\s*$"
    ),
    HeaderlessFormat(
        "MovieLens 1M", "::", "user_id gender age occupation zip", r"\d+::[FM]::\d+::\d+::"
    ),
    HeaderlessFormat("MovieLens 1M", "::", "item_id title genres", r"\d+::", r"movies\.dat"),
    HeaderlessFormat(
        "MovieLens 100K",
        "\t",
        "user_id item_id rating time",
        r"\d+\t",
        r"u(\.data|[1-5ab]\.(base|test))",
    ),
    HeaderlessFormat(
        "MovieLens 100K", "|", "user_id age gender occupation zip", r"\d+\|", r"u\.user"
    ),
    HeaderlessFormat(
        "MovieLens 100K", "|", f"item_id title released on_video url {GENRES}", r"\d+\|", r"u\.item"
    ),
    HeaderlessFormat(
        "Taobao UserBehavior",
        ",",
        "user_id item_id category action time",
        r"\d+,\d+,\d+,(pv|buy|cart|fav),",
    ),
    HeaderlessFormat(
        "Foursquare TSMC2014",
        "\t",
        "user_id poi_id category_code category latitude longitude tz_offset_min utc_time",
        r"\d+\t[0-9a-f]{24}\t[0-9a-f]{24}\t",
    ),
    HeaderlessFormat(
        "Amazon 2014", ",", "user_id item_id rating time", f"{_REVIEWER},{_ASIN},{_RATED}"
    ),
    HeaderlessFormat(
        "Amazon 2018", ",", "item_id user_id rating time", f"{_ASIN},{_REVIEWER},{_RATED}"
    ),
)

AMINER_TAGS = {
    "#index": "id",
    "#citation": "citations",
    "#conf": "venue",
    "#year": "year",
    "#*": "title",
    "#@": "byline",
    "#o": "affiliations",
    "#t": "year",
    "#c": "venue",
    "#%": "references",
    "#!": "abstract",
}
"""The first of these that a line begins with names its field."""


@dataclass(frozen=True)
class Dialect:
    """Records that need converting, recognised by their headings."""

    name: str
    required_headings: tuple[str, ...]
    convert_record: Callable[[Record], Record]
    """Returns standard columns. They replace those of the same name."""


def _get_nested(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _restore_abstract(index: Record | None) -> str:
    positions = sorted(
        (position, word) for word, indices in (index or {}).items() for position in indices
    )
    return " ".join(word for _, word in positions)


def _convert_openalex(work: Record) -> Record:
    authors = [
        {
            "id": _get_nested(entry, "author", "id"),
            "name": _get_nested(entry, "author", "display_name") or entry.get("raw_author_name"),
            "org": _get_nested(next(iter(entry.get("institutions") or ()), None), "display_name"),
        }
        for entry in work["authorships"] or ()
    ]
    return {
        "title": work.get("title") or work.get("display_name"),
        "abstract": _restore_abstract(work.get("abstract_inverted_index")),
        "authors": [author for author in authors if author["id"] or author["name"]],
        "venue": _get_nested(work, "primary_location", "source", "display_name"),
        "references": work.get("referenced_works"),
    }


def _convert_aminer(paper: Record) -> Record:
    venue, authors = paper.get("venue"), paper.get("authors")
    if isinstance(venue, dict):
        venue = next(filter(None, map(venue.get, ("raw", "name_d", "name", "_id", "id"))), None)
    if isinstance(authors, list):
        named = (a for a in authors if isinstance(a, str) or any(map(a.get, ("_id", "id", "name"))))
        authors = list(named)
    abstract = paper.get("abstract") or _restore_abstract(
        _get_nested(paper, "indexed_abstract", "InvertedIndex")
    )
    return {"title": paper.get("title"), "abstract": abstract, "authors": authors, "venue": venue}


def _build_byline(
    names: str | None, affiliations: str | None, separator: str = ";"
) -> list[Record]:
    """Affiliations count only where there is one for each name."""
    people = (names or "").split(separator)
    orgs = (affiliations or "").split(";")
    orgs = orgs if len(orgs) == len(people) else [""] * len(people)
    pairs = zip(people, orgs, strict=True)
    return [{"name": name, "org": org.strip(" -")} for name, org in pairs if name.strip()]


def _convert_aminer_text(paper: Record) -> Record:
    separator = ";" if ";" in paper["byline"] else ","
    return {"authors": _build_byline(paper["byline"], paper["affiliations"], separator)}


def _convert_vispubdata(paper: Record) -> Record:
    names = paper["AuthorNames-Deduped"] or paper.get("AuthorNames")
    authors = _build_byline(names, paper.get("AuthorAffiliation"))
    return {"authors": authors, "references": paper.get("InternalReferences")}


def _get_leaf_category(path: Any) -> Any:
    """Amazon lists categories from the broadest on, and in 2014 several such lists."""
    if not isinstance(path, list):
        return path
    return _get_leaf_category(path[0] if isinstance(path[0], list) else path[-1]) if path else None


def _convert_amazon(item: Record) -> Record:
    category = _get_leaf_category(item.get("categories", item.get("category")))
    category = category or item.get("main_category") or item.get("main_cat")
    columns = {"category": category, "title": item.get("title")}
    return {name: html.unescape(v) if isinstance(v, str) else v for name, v in columns.items()}


def _convert_recbole_amazon(item: Record) -> Record:
    path = item["categories:token_seq"]
    quoted = path.startswith(("'", '"'))
    return {"category": _get_leaf_category(ast.literal_eval(f"[{path}]")) if quoted else path}


DIALECTS = (
    Dialect("OpenAlex", ("id", "authorships"), _convert_openalex),
    Dialect("AMiner text", ("byline", "affiliations", "citations"), _convert_aminer_text),
    Dialect("AMiner", ("n_citation", "title"), _convert_aminer),
    Dialect("AMiner", ("n_citation", "_id"), _convert_aminer),
    Dialect("AMiner", ("_id", "venue"), _convert_aminer),
    Dialect("VisPubData", ("DOI", "AuthorNames-Deduped"), _convert_vispubdata),
    Dialect("Amazon", ("asin", "categories"), _convert_amazon),
    Dialect("Amazon", ("asin", "main_cat"), _convert_amazon),
    Dialect("Amazon", ("asin", "also_buy"), _convert_amazon),
    Dialect("Amazon", ("parent_asin", "categories"), _convert_amazon),
    Dialect("RecBole", ("categories:token_seq",), _convert_recbole_amazon),
    Dialect("RecBole", ("class:token_seq",), lambda r: {"genres": r["class:token_seq"].split()}),
    Dialect("RecBole", ("genre:token_seq",), lambda r: {"genres": r["genre:token_seq"].split()}),
    Dialect(
        "MovieLens 100K",
        tuple(GENRES.split()),
        lambda movie: {"genres": [genre for genre in GENRES.split()[1:] if movie[genre] == "1"]},
    ),
    # Its excerpts have no times. One position for all claims no order that the file does not give.
    Dialect(
        "KuaiRand",
        ("video_id", "is_click", "play_time_ms"),
        lambda row: {"position": None if "time_ms" in row else "0"},
    ),
)
