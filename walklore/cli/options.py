"""What several commands share: options, and the API object with its progress bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import click

from learners import LEARNER_NAMES
lazy from walklore import Walklore
lazy from walklore.cli.progress import show_progress


@contextmanager
def open_client() -> Iterator[Walklore]:
    """Exit this context before printing, so that the progress bar is removed."""
    home = click.get_current_context().find_root().params["home"]
    with show_progress() as progress, Walklore(home, progress=progress) as lore:
        yield lore


def parse_pairs(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, str]:
    for pair in values:
        if "=" not in pair:
            raise click.BadParameter(f"write {pair!r} as key=value.")
    return {key.strip(): value for key, value in (pair.split("=", 1) for pair in values)}


learner = click.argument("learner", type=click.Choice(LEARNER_NAMES, case_sensitive=False))
any_learner = click.argument(
    "learner", type=click.Choice(LEARNER_NAMES, case_sensitive=False), required=False
)
name = click.option("--name", help="Keeps several models of one learner apart.")
force = click.option("--force", is_flag=True, help="Publish whatever the quality gate says.")
run = click.option("--run", metavar="RUN", help="A run's id or directory.")
seed = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True, help="Random seed."
)
device = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="Where PyTorch works; auto takes a GPU if there is one.",
)
encoding = click.option(
    "--encoding", help="The input's text encoding.  [default: a known set's own, else utf-8]"
)
columns = click.option(
    "--column", "columns", multiple=True, callback=parse_pairs, metavar="NAME=HEADING",
    help="What the input calls a column, as in user_id=customer.",
)  # fmt: skip
date_order = click.option(
    "--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read a date such as 01/02/2024."
)
settings = click.option(
    "--set", "settings", multiple=True, callback=parse_pairs, metavar="KEY=VALUE",
    help="Change one of the learner's settings.",
)  # fmt: skip
as_json = click.option("--json", "as_json", is_flag=True, help="Print a summary as JSON.")
style = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "csv", "jsonl"]),
    default="table",
    show_default=True,
    help="How rows are printed.",
)


def add_data_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Add --set, and the options that are shortcuts for a setting."""

    @settings
    @click.option(
        "--since", metavar="WHEN", help="Leave out what is older: a date, or such as 90d."
    )
    @click.option(
        "--meta-path", "meta_paths", multiple=True, metavar="PATTERN",
        help="A meta-path to walk. Give it again for several.",
    )  # fmt: skip
    @wraps(command)
    def merge_settings(
        settings: dict[str, Any], since: str | None, meta_paths: Any, **arguments: Any
    ) -> None:
        shortcuts = {"since": since, "meta_paths": meta_paths}
        command(
            settings=settings | {key: value for key, value in shortcuts.items() if value},
            **arguments,
        )

    return merge_settings
