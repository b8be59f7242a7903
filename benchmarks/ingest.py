"""`walklore ingest ratings` beside plain driver code, each on a server of its own.

Cold is the first load after the server starts. Warm is the next, of the same rows under other ids.

python benchmarks/ingest.py ml-1m/ratings.dat.gz
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from timeit import timeit

import neo4j
import numpy as np
import pandas as pd

from walklore import Walklore

MERGE_QUERY = """
UNWIND $rows AS row
MERGE (user:User {userId: row.user_id})
MERGE (item:Item {itemId: row.item_id})
MERGE (user)-[rated:RATED]->(item)
SET rated.rating = row.rating, rated.time = datetime({epochSeconds: row.time})
"""


def ingest_with_driver(lore, home, file):
    status = lore.db_status()
    with neo4j.GraphDatabase.driver(status["uri"], auth=("neo4j", status["password"])) as driver:
        for label, key in (("User", "userId"), ("Item", "itemId")):
            driver.execute_query(
                f"CREATE CONSTRAINT IF NOT EXISTS FOR (n:{label}) REQUIRE n.{key} IS UNIQUE"
            )
        for rows in pd.read_csv(file, dtype={"user_id": str, "item_id": str}, chunksize=10_000):
            driver.execute_query(MERGE_QUERY, rows=rows.to_dict("records"))


def ingest_with_walklore(lore, home, file):
    arguments = [sys.executable, "-m", "walklore", "--home", home, "ingest", "ratings", file]
    subprocess.run(arguments, check=True, capture_output=True)


def main(ratings):
    rows = pd.read_csv(ratings, sep=":", header=None, usecols=[0, 2, 4, 6])
    rows.columns = ["user_id", "item_id", "rating", "time"]
    with tempfile.TemporaryDirectory() as directory:
        for order, table in (("file", rows), ("time", rows.sort_values("time", kind="stable"))):
            cold, warm = Path(directory, "cold.csv"), Path(directory, "warm.csv")
            table.to_csv(cold, index=False)
            (table + np.array([10**4, 10**4, 0, 0])).to_csv(warm, index=False)
            for load in (ingest_with_walklore, ingest_with_driver):
                files = {"cold": cold, "warm": warm} | (
                    {"again": warm} if load is ingest_with_walklore else {}
                )
                with Walklore(home := Path(directory, order + load.__name__)) as lore:
                    try:
                        lore.db_start()
                        for state, file in files.items():
                            rate = len(rows) / timeit(
                                partial(load, lore, home, file), "gc.enable()", number=1
                            )
                            print(f"{load.__name__}, {order} order, {state}: {rate:,.0f} rows/s")
                    finally:
                        lore.db_stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
