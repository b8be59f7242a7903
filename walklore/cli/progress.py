"""Progress on stderr: a bar in a terminal, and a line per stage in a log."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from graphstore import Progress


@contextmanager
def show_progress() -> Iterator[Progress]:
    console = Console(stderr=True, markup=False, highlight=False)
    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[count]}"),
        bars.TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )

    def report_progress(label: str, done: int, total: int | None) -> None:
        if total == 0 and label.startswith("Warning"):
            console.print(label, soft_wrap=True)
            return
        if [task.description for task in display.tasks] != [label]:
            for task in display.task_ids:
                display.remove_task(task)
            display.add_task(label, total=total, count="")
            if display.disable:
                console.print(label)
        count = f"{done:,}/{total:,}" if total else f"{done:,}" if done else ""
        display.update(display.task_ids[0], completed=done, count=count)

    display.start()
    try:
        yield report_progress
    finally:
        if not display.disable:
            display.stop()
