"""Commands that train learners and use their runs."""

from operator import itemgetter
from typing import Any

import click

from learners import ranks
from walklore.cli import options
from walklore.cli.output import print_evaluation, print_json, print_receipt, print_rows
from walklore.errors import WalkloreError
lazy from walklore import HeldBack, Run, demo_runner, query_runner
lazy from walklore.cli.progress import show_progress
lazy from walklore.plan import build_link_type


@click.command()
@options.learner
@click.option("--output", metavar="DIR", help="A new directory.  [default: one in the home]")
@options.add_data_settings
@options.as_json
def extract(learner: str, output: str | None, settings: dict[str, str], as_json: bool) -> None:
    """Save a learner's tables as a snapshot, and print its directory."""
    with options.open_client() as lore:
        directory = lore.extract(learner, output, settings=settings)
    if as_json:
        print_json({"learner": learner, "snapshot": directory})
    else:
        click.echo(directory)


@click.command()
@options.learner
@click.option("--preset", default="default", help="default, or paper for the method as published.")
@options.name
@options.add_data_settings
@options.seed
@options.device
@click.option(
    "--snapshot", metavar="DIR", help="Train on this, with no database and no publishing."
)
@click.option("--publish/--no-publish", default=True, help="Write the results into the graph.")
@options.force
@options.as_json
def train(learner: str, as_json: bool, **arguments: Any) -> None:
    """Check, extract, fit, evaluate beside baselines, refit on all data, and publish.

    Exits with 3 if the quality gate holds the run back.
    """
    try:
        with options.open_client() as lore:
            run = lore.train(learner, **arguments)
    except HeldBack as held:
        _print_outcome(held.run, "held back", as_json)
        raise
    except WalkloreError as error:
        if as_json and not ranks.get_rank():
            print_json({"status": "failed", "published": False, "error": str(error)})
        raise
    if not ranks.get_rank():
        _print_outcome(run, "saved" if run.receipt is None else "published", as_json)


def _print_outcome(run: Run, status: str, as_json: bool) -> None:
    if as_json:
        outcome = {"status": status, "published": status == "published", "outputs": run.receipt}
        print_json({**outcome, "path": run.path, **run.record})
        return
    print_evaluation(run)
    click.echo()
    assert run.verdict
    for remark in run.verdict.notes + run.verdict.reasons * (status != "held back"):
        click.echo(f"Quality gate: {remark}.")
    if status == "published":
        print_receipt(run.receipt)
        click.echo("Published.")
    elif status == "saved":
        click.echo(f"Not published: `walklore publish {run.learner} --run {run.id}` does that.")


@click.command()
@options.learner
@options.run
@options.name
@click.option(
    "--reveals",
    metavar="ATTRIBUTE",
    help="Instead, how much of this the published user vectors give away.",
)
@options.style
@options.as_json
def evaluate(
    learner: str, run: str | None, name: str | None, reveals: str | None, style: str, as_json: bool
) -> None:
    """Show the latest run's held-out figures beside its baselines'."""
    if reveals:
        with options.open_client() as lore:
            rows = lore.reveals(learner, reveals, name=name)
        print_rows(rows, "jsonl" if as_json else style)
        return
    with options.open_client() as lore:
        saved_run = lore.run(learner, run, name=name)
    if as_json:
        print_json(
            {"id": saved_run.id, "learner": learner, "evaluation": saved_run.record["evaluation"]}
        )
    else:
        print_evaluation(saved_run, style)


@click.command()
@options.learner
@click.option("--input", metavar="FILE", help="The rows to answer. They are not stored.")
@click.option("--top", default=10, show_default=True, metavar="K", help="Answers for each row.")
@click.option("--profile", is_flag=True, help="structrl's long-run ranking, not the next step.")
@options.run
@options.name
@options.settings
@options.device
@options.columns
@options.encoding
@options.date_order
@options.style
def predict(learner: str, style: str, profile: bool, **arguments: Any) -> None:
    """Answer with the published run, else the latest."""
    if profile:
        arguments["settings"]["profile"] = True
    with options.open_client() as lore:
        rows = lore.predict(learner, **arguments)
    print_rows(rows, style)
    if rows.empty and not arguments["input"]:
        click.echo("Nothing stored needs an answer: give rows with --input.", err=True)


@click.command()
def demo() -> None:
    """Run every learner on generated data, on a server of its own in ./.walklore-demo."""
    with show_progress() as progress:
        result = demo_runner.demo(progress)
    click.echo("All data here is generated: these figures say nothing about real data.\n")
    for run, examples in result.results:
        click.echo(_summarize_run(run, examples) + "\n")
    command = f"walklore --home {demo_runner.HOME}"
    next_steps = {
        "Run a query above": f"{command} query NAME --param KEY=VALUE",
        "See all figures": f"{command} evaluate LEARNER",
        "Take the guided tour": f"{command} browse",
        "Show the password": f"{command} db status",
        "Stop the server": f"{command} db stop",
        "Open Neo4j Browser": result.browser,
    }
    click.echo("Next steps:")
    for description, step in next_steps.items():
        click.echo(f"  {description:22}{step}")


def _summarize_run(run: Run, examples: list[demo_runner.ExampleQuery]) -> str:
    """Return the headline metric beside the best baseline, the outputs, and a query to try."""
    margins = run.metadata.evaluation.margins
    assert margins
    baseline, margin = min(
        ((name, over["margin"]) for name, over in margins["over"].items()), key=itemgetter(1)
    )
    outputs = [f"{' and '.join(run.metadata.labels)} vectors"]
    outputs += [build_link_type(run.model, link) for link in run.metadata.links]
    # Some examples read only the input data, and those have no `model` parameter.
    example = next(
        item for item in examples if "model" in query_runner.get_shipped_query(item.query).defaults
    )
    options = "".join(f" --param {key}={value}" for key, value in example.parameters.items())
    return (
        f"{run.learner}: {margins['metric']} {margins['score']:.3f} on held-out cases; "
        f"best baseline {margins['score'] - margin:.3f} ({baseline})\n"
        f"  published {', '.join(outputs)}\n"
        f"  query {example.query}{options}"
    )


COMMANDS = (extract, train, evaluate, predict, demo)
