"""Print the tables of docs/performance.md that need no outside data.

    python benchmarks/performance_tables.py [database] [scale] [interfaces] [ranks]

All four take about three hours on two cores. `interfaces` queries the demo's graph, and those
of `scale` if that ran.
"""

import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import database
import interfaces
import ranks
import scaling

import walklore
from walklore.demo_runner import HOME


def print_table(rows):
    for number, cells in enumerate(rows):
        print("|", " | ".join(cells), "|", flush=True)
        if not number:
            print("|---" * len(cells) + "|")
    print()


def time_interfaces(directory):
    with chdir(directory):
        walklore.demo()
    large = {path.name.partition("-")[2]: path for path in sorted(directory.glob("large-*"))}
    return interfaces.iterate_rows({"the demo's": directory / HOME, **large})


def main(names):
    with tempfile.TemporaryDirectory() as directory:
        sections = {
            "database": database.iterate_rows,
            "scale": partial(scaling.iterate_rows, Path(directory)),
            "interfaces": partial(time_interfaces, Path(directory)),
            "ranks": ranks.iterate_rows,
        }
        for name in names or sections:
            print_table(sections[name]())


if __name__ == "__main__":
    main(sys.argv[1:])
