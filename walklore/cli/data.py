"""Commands that put data into the graph and query it."""

import json
from typing import Any

import click
lazy import pandas as pd

from graphstore.kinds import KINDS
from walklore.cli import options
from walklore.cli.output import print_json, print_rows
lazy from walklore import query_runner


@click.command()
@click.argument("kind", type=click.Choice(list(KINDS), case_sensitive=False))
@click.argument("files", nargs=-1, required=True)
@options.columns
@options.encoding
@options.date_order
@click.option("--id-prefix", default="", metavar="TEXT", help="Put this before every id.")
@click.option("--skip-bad", is_flag=True, help="Load the valid rows, and list the rest in a file.")
@click.option("--dry-run", is_flag=True, help="Show how the files would be read, and load nothing.")
@options.as_json
def ingest(kind: str, files: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Load files, directories or zips into the graph. An invalid row stops it before any write."""
    with options.open_client() as lore:
        receipt = lore.ingest(kind, *files, **arguments)
    if as_json:
        print_json(receipt)
        return
    if arguments["dry_run"]:
        print_rows(
            pd.DataFrame(receipt["files"])[["file", "format", "encoding", "rows", "columns"]]
        )
        click.echo()
        print_rows(pd.DataFrame(receipt["preview"], dtype=object))
    else:
        rows = [{"": name, **counts} for name, counts in receipt["counts"].items()]
        print_rows(pd.DataFrame(rows, columns=["", "created", "matched", "removed"], dtype=object))
    done = "Would load" if arguments["dry_run"] else "Loaded"
    click.echo(f"\n{done} {receipt['rows']:,} rows, and skipped {receipt['skipped']:,}.")
    if receipt["rejects"]:
        click.echo(f"The skipped rows and their causes are in {receipt['rejects']}.")


@click.command()
@click.argument("query", required=False, metavar="NAME|CYPHER")
@click.option(
    "--param", "parameters", multiple=True, callback=options.parse_pairs, metavar="KEY=VALUE",
    help="A parameter: JSON if it reads as JSON, else text. Ids of shipped queries stay text.",
)  # fmt: skip
@click.option("--write", is_flag=True, help="Allow the query to change the graph.")
@click.option("--list", "lists_queries", is_flag=True, help="List the shipped queries.")
@click.option("--show", metavar="NAME", help="Print a shipped query's Cypher.")
@options.style
def query(
    query: str | None,
    parameters: dict[str, str],
    write: bool,
    lists_queries: bool,
    show: str | None,
    style: str,
) -> None:
    """Run a shipped query by name, or any Cypher."""
    with options.open_client() as lore:
        if show:
            click.echo(lore.query_text(show, parameters), nl=False)
            return
        if lists_queries:
            rows = lore.queries()
        elif query:
            examples = (
                query_runner.get_shipped_query(query).examples
                if query_runner.is_query_name(query)
                else {}
            )
            values = {
                key: _parse_parameter(text, examples.get(key)) for key, text in parameters.items()
            }
            rows = lore.query(query, values, write=write)
        else:
            raise click.UsageError("Give a query's name or some Cypher, or see --list.")
    print_rows(rows, style)
    if query and rows.empty and query_runner.is_query_name(query):
        click.echo("No rows: check the ids, and that the learner is published.", err=True)


@click.command()
@click.argument("meta_path")
@click.argument("starts", nargs=-1, required=True)
@click.option("--walks", default=1, show_default=True, help="Walks from each start.")
@click.option("--steps", default=6, show_default=True, help="Steps in each walk.")
@click.option("--before", type=int, metavar="YEAR", help="Keep to what is dated before this year.")
@options.seed
@options.style
def walks(meta_path: str, starts: tuple[str, ...], style: str, **arguments: Any) -> None:
    """Draw walks in the database from the ids STARTS, along a pattern or letters such as APVPA."""
    with options.open_client() as lore:
        rows = lore.walks(meta_path, starts, **arguments)
    print_rows(rows, style)


def _parse_parameter(text: str, example: Any) -> Any:
    try:
        return text if isinstance(example, str) else json.loads(text)
    except ValueError:
        return text


COMMANDS = (ingest, query, walks)
