"""Write tests/data/home-0.1.0.tar.xz, the home that tests/test_upgrade.py opens.

Run it in an environment that has walklore 0.1.0, from a directory outside this repository:

    python scripts/make_home_fixture.py OUTPUT_PATH

The home has two published DIEN runs on generated data. Its Neo4j 5.26 is killed, not stopped, so
the store needs recovery. `expected/` holds the results that 0.1.0 gave.
"""

import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from graphstore.local.server import LocalServer
from walklore import Walklore

QUERIES = {
    "nodes": "MATCH (n) RETURN labels(n)[0] AS label, count(*) AS count ORDER BY label",
    "relationships": "MATCH ()-[r]->() RETURN type(r) AS type, count(*) AS count ORDER BY type",
    "similar_items": "similar_items",
    "recommendations": "recommendations",
}
PARAMETERS = {"similar_items": {"item": "product-1"}, "recommendations": {"user": "shopper-1"}}


def write_home(directory: Path) -> None:
    from learners.learner import find  # The tests import this file with a later walklore.

    (directory / "expected").mkdir()
    with (
        mock.patch("secrets.token_hex", return_value="fixture-password"),
        Walklore(directory / "home", environment={}) as lore,
    ):
        lore.db_start()
    with Walklore(directory / "home", environment={}) as lore:
        try:
            for kind, rows in find("dien").generate(scale=0.04).items():
                lore.ingest(kind, rows)
            for seed in (0, 1):
                lore.train("dien", settings={"dimension": 4, "epochs": 2}, seed=seed, force=True)
            results = {name: lore.query(q, PARAMETERS.get(name)) for name, q in QUERIES.items()}
            for name, result in (results | {"predictions": lore.predict("dien")}).items():
                result.to_json(directory / f"expected/{name}.json", orient="records")
        finally:
            if process := LocalServer(directory / "home/neo4j").process():
                process.kill()
                process.wait()


def filter_member(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Omit logs and settings, which hold local paths and ports, and omit the owner."""
    if Path(member.name).name in ("conf", "console.log", "logs"):
        return None
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


if __name__ == "__main__":
    with TemporaryDirectory() as directory:
        write_home(Path(directory))
        with tarfile.open(sys.argv[1], "w:xz") as archive:
            archive.add(directory, ".", filter=filter_member)
