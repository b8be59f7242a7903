"""Commands for the local server, and for fitting walklore to a graph of your own."""

from typing import Any

import click

from walklore.cli import options
from walklore.cli.output import print_json, print_rows


@click.group()
def db() -> None:
    """Start, stop and find the local Neo4j."""


@db.command()
@options.as_json
def start(as_json: bool) -> None:
    """Start the local server. Other commands do this when they need it."""
    with options.open_client() as lore:
        status = lore.db_start()
    _print_status(
        status if as_json else status | {"password": "(see `walklore db status`)"}, as_json
    )


@db.command()
def stop() -> None:
    """Stop the local server. Its data stays."""
    with options.open_client() as lore:
        stopped = lore.db_stop()
    click.echo("Stopped the local server." if stopped else "The local server is not running.")


@db.command("status")
@options.as_json
def show_status(as_json: bool) -> None:
    """Show the local server's addresses and login."""
    with options.open_client() as lore:
        status = lore.db_status()
    _print_status(status, as_json)


@db.command()
def switch() -> None:
    """Tie this home to the database that NEO4J_URI names now, or to the local one."""
    with options.open_client() as lore:
        database = lore.db_switch()
    click.echo(f"This home now belongs to {database}.")


@click.command()
def init() -> None:
    """Draft walklore.toml, which maps your graph's names, from the live graph."""
    with options.open_client() as lore:
        path = lore.init()
    click.echo(path.read_text())
    click.echo(f"Wrote {path}. Read it, then run `walklore doctor`.")


@click.command()
@options.any_learner
@options.name
@options.add_data_settings
@options.style
def doctor(learner: str | None, style: str, **arguments: Any) -> None:
    """Check the graph, the mapping and this machine, for one learner or for all."""
    with options.open_client() as lore:
        findings = lore.doctor(learner, **arguments)
    print_rows(findings, style)
    if len(failures := findings[findings["status"] == "failure"]):
        raise click.ClickException(failures["detail"].iloc[0])
    if (findings["status"] == "skipped").all():
        raise click.ClickException("No learner finds data here: ingest some, or check NEO4J_URI.")


def _print_status(status: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(status)
    elif not status.pop("running"):
        click.echo("The local server is not running.")
    else:
        click.echo("\n".join(f"{name:9} {value}" for name, value in status.items()))


COMMANDS = (db, init, doctor)
