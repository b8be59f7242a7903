"""Commands that show what was learned."""

import threading
from contextlib import suppress
lazy import webbrowser

import click

from walklore.cli import options


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: a free one]")
@click.option("--open/--no-open", "opens_browser", default=True, help="Open it in a web browser.")
def browse(port: int, opens_browser: bool) -> None:
    """Open Neo4j Browser on the graph, with a style sheet and a guide. Runs until Ctrl-C."""
    with options.open_client() as lore:
        site, is_local = lore.browse(port), lore.db_status()["running"]
    with site, suppress(KeyboardInterrupt):
        click.echo(site.url)
        password = "that `walklore db status` shows" if is_local else "in NEO4J_PASSWORD"
        click.echo(f"Log in with the password {password}. Ctrl-C ends this.", err=True)
        if opens_browser:
            webbrowser.open(site.url)
        threading.Event().wait()


@click.command()
@click.argument("run", required=False)
@click.option("--output", metavar="FILE", help="[default: the run's id with .html]")
@click.option("--user", metavar="ID", help="Also draw this user's history, for dien or structrl.")
def report(run: str | None, output: str | None, user: str | None) -> None:
    """Write one HTML page of charts about a RUN: an id, a directory, a learner, or the latest."""
    with options.open_client() as lore:
        path = lore.report(run, output, user=user)
    click.echo(path)


COMMANDS = (browse, report)
