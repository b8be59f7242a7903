"""Write tests/data/runs-0.1.0.tar.xz, which tests/test_stored_runs.py opens.

Run it in an environment that has walklore 0.1.0, from a directory outside this repository:

    python scripts/make_run_fixtures.py OUTPUT_PATH

For each learner, the archive has a snapshot of generated data, a run trained on that snapshot, and
the run's predictions.
"""

import shutil
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from learners.learner import find
from make_home_fixture import filter_member

from walklore import Walklore

SETTINGS = {
    "camel": {"dimension": 4, "term_dimension": 4, "epochs": 1},
    "derek": {"attributes": "plan,age", "dimension": 2, "epochs": 1},
    "dien": {"dimension": 2, "epochs": 1},
    "metapath2vec": {"meta_paths": "(:Paper)<-[:WROTE]-(:Author)", "dimension": 4, "epochs": 1},
    "structrl": {"dimension": 4, "epochs": 1, "autoencoder_epochs": 1},
}


def write_fixture(lore: Walklore, learner: str, output_directory: Path) -> None:
    lore.query("MATCH (n) DETACH DELETE n", write=True)
    for kind, rows in find(learner).generate(scale=0.08).items():
        lore.ingest(kind, rows)
    output_directory.mkdir()
    snapshot = lore.extract(learner, output_directory / "snapshot", settings=SETTINGS[learner])
    run = lore.train(learner, snapshot=snapshot)
    shutil.copytree(run.path, output_directory / "run")
    lore.predict(learner, run=run, top=3).to_parquet(output_directory / "predictions.parquet")


if __name__ == "__main__":
    with (
        TemporaryDirectory() as directory,
        Walklore(Path(directory, "home"), environment={}) as client,
        tarfile.open(sys.argv[1], "w:xz") as archive,
    ):
        try:
            for name in SETTINGS:
                write_fixture(client, name, Path(directory, name))
                archive.add(Path(directory, name), name, filter=filter_member)
        finally:
            client.db_stop()
