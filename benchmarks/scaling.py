"""The whole pipeline at two sizes, ten times executor, with one epoch in each of the three fits."""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import synthetic
from pipeline import measure_pipeline

SIZES = {"dien": ("interactions", 1_000_000), "camel": ("papers", 30_000)}


def _write_input(kind, count, directory):
    rows, path = getattr(synthetic, f"generate_{kind}")(count), Path(directory, kind)
    if kind == "papers":
        rows.to_json(path := path.with_suffix(".jsonl"), orient="records", lines=True)
    else:
        rows.to_csv(path := path.with_suffix(".csv"), index=False)
    return path


def measure_costs(learner, kind, count, home):
    with tempfile.TemporaryDirectory() as directory:
        with ProcessPoolExecutor(1) as executor:  # The rows' memory is freed when it exits.
            files = [(kind, executor.submit(_write_input, kind, count, directory).result())]
        options = ["--set", "epochs=1", "--force"]
        for stage, cost in measure_pipeline(learner, files, options, home):
            print(f"{learner}, {count:,} {kind}, {stage}: {cost.round(1)}", file=sys.stderr)
            yield stage.split()[0], cost


def iterate_rows(homes, learners=SIZES):
    """The graphs stay in the directory `homes`."""
    yield "Stage", "Small: s, CPU-s", "Ten times: s, CPU-s", "Growth in s, CPU-s", "Peak"
    for learner in learners:
        kind, count = SIZES[learner]
        large = dict(
            measure_costs(learner, kind, 10 * count, homes / f"large-{10 * count:,} {kind}")
        )
        small = dict(measure_costs(learner, kind, count, homes / f"small-{learner}"))
        for stage, (seconds, cpu, peak) in large.items():
            first, first_cpu, _ = small[stage]
            yield (
                f"`{learner}` {stage}",
                f"{first:,.0f}, {first_cpu:,.0f}",
                f"{seconds:,.0f}, {cpu:,.0f}",
                f"{seconds / first:.1f}×, {cpu / first_cpu:.1f}×",
                f"{peak:.1f} GB",
            )
