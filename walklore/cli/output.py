"""Print rows and summaries to stdout, with users' text kept as text."""

import csv
import json
import math
import re
import sys
from typing import Any

import click
lazy import pandas as pd
lazy from rich.cells import cell_len

lazy from walklore import Run

_FORMULA = re.compile(r"[\t\r]|\s*(?:[=@]|[+-](?![\d.]*$))")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def print_rows(frame: pd.DataFrame, style: str = "table") -> None:
    headings = [str(column) for column in frame.columns]
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    if style == "jsonl":
        sys.stdout.writelines(
            _format_json(dict(zip(headings, row, strict=True))) + "\n" for row in rows
        )
    elif style == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(_format_csv_cell, headings))
        writer.writerows(map(_format_csv_cell, row) for row in rows)
    elif headings:
        _print_table(headings, list(rows))


def print_json(summary: Any) -> None:
    click.echo(_format_json(summary, indent=2))


def print_evaluation(run: Run, style: str = "table") -> None:
    if style != "table":
        print_rows(run.metrics, style)
        return
    click.echo(f"{run.id}: {run.metadata.evaluation.protocol}")
    print_rows(run.metrics.drop(columns="baseline", errors="ignore"))
    for title, rows in run.details.items():
        click.echo(f"\n{title}")
        print_rows(rows)


def print_receipt(outputs: Any) -> None:
    rows = pd.DataFrame(outputs)
    print_rows(rows.drop(columns="why_without"))
    if rows["skipped"].any():
        click.echo("Skipped: nodes that were deleted or opted out, or whose vector is unusable.")
    for reason in rows["why_without"].dropna().unique():
        click.echo(f"Without a vector: {reason}.")


def _print_table(headings: list[str], rows: list[tuple[Any, ...]]) -> None:
    """Print columns that never truncate or wrap a value, in time linear in the rows."""
    lines = [[_format_table_cell(value) for value in row] for row in (headings, *rows)]
    widths = [min(80, max(map(cell_len, column))) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        cells = (cell + " " * (w - cell_len(cell)) for cell, w in zip(line, widths, strict=True))
        sys.stdout.write("  ".join(cells).rstrip() + "\n")


def _format_table_cell(value: Any) -> str:
    style = ".2g" if isinstance(value, float) and 0 < abs(value) < 1e-4 else ".4f"
    text = format(value, style) if isinstance(value, float) else _format_text(value)
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def _format_csv_cell(value: Any) -> str:
    """A spreadsheet would run text that looks like a formula, unless an apostrophe leads it."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else _format_text(value)


def _format_text(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        return _format_json(value)
    return "" if value is None else str(value)


def _format_json(value: Any, indent: int | None = None) -> str:
    def replace_non_finite(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: replace_non_finite(child) for key, child in item.items()}
        if isinstance(item, list | tuple):
            return [replace_non_finite(child) for child in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    return json.dumps(replace_non_finite(value), ensure_ascii=False, indent=indent, default=str)
