"""The tables that `extract` would return for generated rows, built without a database."""

import pandas as pd

from learners.registry import get_synthetic_dataset

SETTINGS = {
    "camel": {},
    "derek": {"attributes": "plan,age"},
    "dien": {},
    "metapath2vec": {
        "meta_paths": "(:Paper)<-[:WROTE]-(:Author)",
        "keys": {"Paper": "paperId", "Author": "authorId"},
    },
    "structrl": {},
}
"""For each learner that this module supports, the settings that its tables correspond to."""


def generate_rows(learner, scale):
    """Return the learner's synthetic rows, by kind of data."""
    return get_synthetic_dataset(learner).generate_rows(0, scale)


def generate_tables(learner, scale):
    return _BUILDERS[learner](**generate_rows(learner, scale))


def build_camel_tables(papers):
    bylines = [[author["id"] for author in cell] for cell in papers["authors"]]
    papers = papers.rename(columns={"id": "paper"}).assign(
        authors=bylines,
        positions=[list(range(1, len(byline) + 1)) for byline in bylines],
        venues=[[venue] for venue in papers["venue"]],
        anonymous=[not byline for byline in bylines],
    )
    affiliations = pd.DataFrame(columns=["author", "organizations", "since"])
    return {"papers": papers, "affiliations": affiliations}


def build_metapath2vec_tables(papers):
    wrote = build_camel_tables(papers)["papers"][["authors", "paper"]].explode("authors").dropna()
    links = wrote.groupby("authors").agg(list).reset_index().set_axis(["source", "targets"], axis=1)
    nodes = {"Author": links["source"], "Paper": papers["id"]}
    return {k: keys.to_frame("node") for k, keys in nodes.items()} | {"Author WROTE Paper": links}


def build_dien_tables(interactions, items=None):
    if items is None:
        items = interactions[["item_id", "category"]].drop_duplicates().assign(title=None)
    time = interactions["time"]
    events = interactions.assign(order=1000 * time, hour=time // 3600 % 24, kind="", clicked=-1)
    columns = {"order": "order", "hours": "hour", "actions": "kind", "clicked": "clicked"}
    return {
        "histories": _group_by_user(events, items="item_id", **columns),
        "items": items.rename(columns={"item_id": "item"}).assign(eligible=True).reset_index(),
        "users": pd.DataFrame(columns=["user", "values"]),
    }


def build_derek_tables(ratings, users):
    declared = users.set_index("user_id").stack().dropna().astype(str)
    declared = declared.rename_axis(["user_id", "name"]).reset_index(name="value")
    ratings = _group_by_user(ratings, items="item_id", ratings="rating")
    return {
        "ratings": ratings.assign(source="ratings"),
        "attributes": _group_by_user(declared, names="name", values="value"),
    }


def build_structrl_tables(checkins):
    checkins = checkins.assign(offset=60 * checkins["tz_offset_min"])
    columns = {"categories": "category", "pois": "poi_id", "times": "utc_time", "offsets": "offset"}
    return {"visits": _group_by_user(checkins, **columns)}


def _group_by_user(events, **columns):
    """Return a row per user. Each keyword names a list column, and the column that it collects."""
    aggregations = {name: (source, list) for name, source in columns.items()}
    return events.groupby("user_id").agg(**aggregations).reset_index(names="user")


_BUILDERS = {
    "camel": build_camel_tables,
    "derek": build_derek_tables,
    "dien": build_dien_tables,
    "metapath2vec": build_metapath2vec_tables,
    "structrl": build_structrl_tables,
}
