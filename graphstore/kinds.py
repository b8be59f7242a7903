"""The kinds of data that can be ingested: their columns, and the statements that store them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from operator import itemgetter

from graphstore.readers import cells, times
from graphstore.readers.layout import Batch, Column, Layout

KeyGetter = Callable[[Batch], Iterable[str | None]]


@dataclass(frozen=True)
class EventSpec:
    """Describes rows that are each a relationship from a user to a target."""

    relationship: str
    target: str
    one_per_pair: bool = False
    """Keep only the latest event of a user and a target."""


@dataclass(frozen=True)
class DataKind:
    layout: Layout
    labels: Mapping[str, KeyGetter]
    """The labels whose nodes it stores, the main one first, and their keys in a batch."""
    key: str
    """The column that identifies a node. A later row with the same key corrects the earlier."""
    statements: Mapping[str, str | None]
    """Files of cypher/ingest that run on each batch of nodes, and the type that each creates."""
    deferred_statements: Mapping[str, str] = field(default_factory=dict)
    """The same for files that run at the end, on the keys that their `waiting_` file returns."""
    events: EventSpec | None = None
    read_batch_size: int = 20_000
    write_batch_size: int = 10_000


def _create_author_getter(name: str) -> KeyGetter:
    return lambda batch: (a[name] for byline in batch["authors"] for a in byline or ())


def _get_categories(batch: Batch) -> Iterable[str | None]:
    pairs = zip(batch["category"], batch["genres"], strict=True)
    return (
        name for category, genres in pairs for name in ([category] if category else genres or ())
    )


def _create_id_column(name: str, *aliases: str) -> Column:
    return Column(
        name, cells.parse_key, required=True, aliases=aliases, ambiguity=_DECIMAL_ID, is_id=True
    )


def _make_required(column: Column) -> Column:
    return replace(column, required=True)


def _make_optional(column: Column) -> Column:
    return replace(column, required=False)


_DECIMAL_ID = (r"\d+[.,]0|\d[.,]\d+[eE]\+\d+", "an id saved as a decimal number (save ids as text)")
_SERIAL_DATE = (
    r"[2-5]\d{4}([.,]\d+)?",
    "which could be a spreadsheet's day number (save it as a date)",
)

_PAPER = Column("id", cells.parse_key, required=True, aliases=("paper_id", "doi"), is_id=True)
_TITLE = Column("title", cells.parse_text, aliases=("movie_title",))
_ABSTRACT = Column("abstract", cells.parse_text, aliases=("text",))
_REFERENCES = Column("references", cells.parse_keys, aliases=("refs",), is_id=True)
_USER = _create_id_column("user_id", "user", "uid", "reviewer_id", "customer_id", "visitor_id")
_ITEM = _create_id_column(
    "item_id", "item", "movie_id", "parent_asin", "asin", "product_id", "video_id"
)
_POI = _create_id_column("poi_id", "poi", "venue_id", "place_id", "location_id")
_CATEGORY = Column(
    "category", cells.parse_key, aliases=("venue_category", "category_id", "i_category")
)
_TIME = Column(
    "time",
    times.parse_time,
    aliases=tuple(
        "timestamp utc_time utc_timestamp datetime event_time time_ms unix_review_time date".split()
    ),
    ambiguity=_SERIAL_DATE,
)
_OFFSET = Column(
    "tz_offset_min", cells.create_integer_parser(-1080, 1080), aliases=("timezone_offset",)
)
_EVENT = Column("event_id", cells.parse_key, is_id=True)
_RATING_FILES = ("ratings.*", "u.data", "*.inter", "*.inter.*", "reviews_*", "*_5.json*")
_USERS: dict[str, KeyGetter] = {"User": itemgetter("user_id")}
_ITEMS: dict[str, KeyGetter] = {"Item": itemgetter("item_id")}

KINDS = {
    "papers": DataKind(
        Layout(
            (
                _PAPER,
                replace(_TITLE, required=True, may_be_empty=True),
                _ABSTRACT,
                Column(
                    "authors", cells.parse_authors, aliases=("author", "author_names"), is_id=True
                ),
                Column("venue", cells.parse_key, aliases=("conference", "journal")),
                Column("year", cells.parse_year, aliases=("publication_year",)),
                _REFERENCES,
            ),
            files=("papers.*", "works.*", "dblp*", "aminer*", "acm*"),
        ),
        labels={
            "Paper": itemgetter("id"),
            "Author": _create_author_getter("id"),
            "Venue": itemgetter("venue"),
            "Organization": _create_author_getter("org"),
        },
        key="id",
        statements={
            "papers": None,
            "authors": "WROTE",
            "affiliations": "AFFILIATED_WITH",
            "venues": "PUBLISHED_IN",
        },
        deferred_statements={"citations": "CITES"},
        read_batch_size=1000,
        write_batch_size=2000,
    ),
    "interactions": DataKind(
        Layout(
            (
                _USER,
                _ITEM,
                _TIME,
                Column("position", cells.create_integer_parser(0, 2**40)),
                Column("action", cells.parse_key, aliases=("event_type", "behavior_type")),
                Column("clicked", cells.parse_flag, aliases=("is_click", "click")),
                _CATEGORY,
                _EVENT,
            ),
            one_of=("time", "position"),
            files=("events.*", "interactions.*", "userbehavior.csv*", *_RATING_FILES),
        ),
        labels=_ITEMS | _USERS | {"Category": itemgetter("category")},
        key="item_id",
        statements={"items": "IN_CATEGORY"},
        events=EventSpec("INTERACTED", "Item"),
    ),
    "items": DataKind(
        Layout(
            (_ITEM, _CATEGORY, _TITLE, Column("genres", cells.parse_genres)),
            files=("items.*", "movies.*", "u.item", "*.item", "*.item.*", "meta_*"),
        ),
        labels={**_ITEMS, "Category": _get_categories},
        key="item_id",
        statements={"items": "IN_CATEGORY"},
    ),
    "checkins": DataKind(
        Layout(
            (
                _USER,
                _POI,
                _make_required(_CATEGORY),
                _make_required(_TIME),
                _OFFSET,
                Column("latitude", cells.create_number_parser(-90, 90), aliases=("lat",)),
                Column("longitude", cells.create_number_parser(-180, 180), aliases=("lon", "lng")),
                _EVENT,
            ),
            files=("checkins.*", "dataset_tsmc2014_[nt]*"),
        ),
        labels={"POI": itemgetter("poi_id"), **_USERS, "Category": itemgetter("category")},
        key="poi_id",
        statements={"pois": "IN_CATEGORY"},
        events=EventSpec("CHECKED_IN", "POI"),
    ),
    "ratings": DataKind(
        Layout(
            (
                _USER,
                _ITEM,
                Column(
                    "rating",
                    cells.create_number_parser(-1e12, 1e12),
                    required=True,
                    aliases=("overall", "stars"),
                ),
                _TIME,
            ),
            files=_RATING_FILES,
        ),
        labels=_ITEMS | _USERS,
        key="item_id",
        statements={"items": None},
        events=EventSpec("RATED", "Item", one_per_pair=True),
    ),
    "users": DataKind(
        Layout(
            (_USER, Column("opt_out", cells.parse_flag)),
            remainder=Column("attributes", cells.parse_attributes),
            files=("users.*", "u.user", "*.user", "*.user.*"),
        ),
        labels=_USERS,
        key="user_id",
        statements={"users": None},
    ),
}

INPUT_LAYOUTS = {
    "papers": Layout((_PAPER, _TITLE, _ABSTRACT, _REFERENCES), one_of=("title", "abstract")),
    "pairs": Layout((_USER, _make_optional(_ITEM), _TIME)),
    "checkins": Layout((_USER, _make_optional(_POI), _CATEGORY, _TIME, _OFFSET)),
    "users": Layout((_USER,)),
    "nodes": Layout((_create_id_column("id", "key", "node_id"),)),
}
"""The layouts of `predict`'s input. Such rows are never stored."""
