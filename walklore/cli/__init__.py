"""The command line. Each command calls one method of the Python API and prints its result."""

import atexit
import gc
import io
import sys
from pathlib import Path
from typing import Any

import click

from walklore.cli import data, db, operations, training, views
from walklore.errors import WalkloreError
lazy from walklore.runs import HeldBack


class NotPublishedError(click.ClickException):
    exit_code = 3


@atexit.register
def _skip_final_collection() -> None:
    """Skip the last collection, but not after torch, whose compiler would report leaks."""
    if "torch" not in sys.modules:
        gc.freeze()


class _ErrorConvertingGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except WalkloreError as error:
            error_class = NotPublishedError if isinstance(error, HeldBack) else click.ClickException
            raise error_class(str(error)) from error


@click.group(cls=_ErrorConvertingGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--home",
    type=click.Path(file_okay=False, path_type=Path),
    help="The directory for runs and the local server.  [default: $WALKLORE_HOME or ./.walklore]",
)
@click.version_option(package_name="walklore")
def main(home: Path | None) -> None:
    """Learn from the behaviour in a Neo4j graph, and write what is learned back into it.

    Uses the server in NEO4J_URI, NEO4J_USERNAME, NEO4J_PASSWORD and NEO4J_DATABASE, or starts one
    of its own. Try `walklore demo`.
    """
    # Imports and long tables make millions of objects and few cycles: collect less often.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")


for module in (db, data, training, operations, views):
    for command in module.COMMANDS:
        main.add_command(command)
