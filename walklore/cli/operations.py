"""Commands that decide which run the graph shows."""

import click

from walklore.cli import options
from walklore.cli.output import print_json, print_receipt, print_rows


@click.command()
@options.learner
@options.run
@options.name
@options.force
@options.as_json
def publish(learner: str, run: str | None, name: str | None, force: bool, as_json: bool) -> None:
    """Write the latest run's vectors and predictions into the graph, if it passes the gate."""
    with options.open_client() as lore:
        saved_run = lore.run(learner, run, name=name)
        receipt = lore.publish(learner, saved_run, force=force)
    if as_json:
        print_json({"id": saved_run.id, "learner": learner, "outputs": receipt.to_dict("records")})
    else:
        print_receipt(receipt)
        click.echo(f"Published {saved_run.id}.")


@click.command()
@options.any_learner
@options.name
@options.device
@options.as_json
def refresh(learner: str | None, name: str | None, device: str, as_json: bool) -> None:
    """Bring what is published up to date with the graph, without retraining."""
    with options.open_client() as lore:
        receipt = lore.refresh(learner, name=name, device=device)
    if as_json:
        print_json({"outputs": receipt.to_dict("records")})
    else:
        print_receipt(receipt)


@click.command()
@options.any_learner
@options.style
@options.as_json
def runs(learner: str | None, style: str, as_json: bool) -> None:
    """List the saved runs, and show which are live."""
    with options.open_client() as lore:
        rows = lore.runs(learner)
    if as_json:
        print_json(rows.to_dict("records"))
    else:
        print_rows(rows, style)


@click.command()
@options.learner
@options.name
def rollback(learner: str, name: str | None) -> None:
    """Go back to the run that was published before the live one."""
    with options.open_client() as lore:
        run = lore.rollback(learner, name=name)
    click.echo(f"{run.id} is live again. `walklore refresh` adds what is newer than it.")


@click.command()
@options.learner
@options.name
def unpublish(learner: str, name: str | None) -> None:
    """Remove all that publishing a model added to the graph."""
    with options.open_client() as lore:
        lore.unpublish(learner, name=name)
    click.echo(f"Nothing of {learner}{f' {name}' if name else ''} is in the graph now.")


COMMANDS = (publish, refresh, runs, rollback, unpublish)
