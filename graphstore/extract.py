"""Run an extraction query into a table."""

from collections.abc import Iterable

import neo4j
import pandas as pd

from graphstore import Progress, StoreError
from graphstore.garbage_collection import defer_garbage_collection
from graphstore.gateway import Gateway, Parameters
from graphstore.queries import Query


@defer_garbage_collection()
def extract_table(
    gateway: Gateway, query: Query, parameters: Parameters, progress: Progress
) -> pd.DataFrame:
    """Return the rows sorted by the first column, so that they do not depend on the load order."""

    def collect_rows(records: Iterable[neo4j.Record]) -> list[tuple[object, ...]]:
        rows: list[tuple[object, ...]] = []
        for record in records:
            if not len(rows) % 1000:
                progress(f"Extracting {query.name.partition('/')[2]}", len(rows), None)
            rows.append(tuple(record))
        return rows

    table = pd.DataFrame(
        gateway.scan_records(query, parameters, collect_rows), columns=query.columns
    )
    keys = table[query.columns[0]]
    if keys.isna().any() or not keys.is_unique or len(set(map(type, keys))) > 1:
        raise StoreError(
            f"The query {query.name} gives {keys.name} keys that are missing, repeated or of mixed "
            "types: give each node its own."
        )
    return table.sort_values(keys.name, ignore_index=True)
