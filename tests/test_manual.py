"""Run the manual's commands and Python, and check its links and its coverage."""

import re

import click
import pandas as pd
import pytest
from conftest import get_quick_settings
from extracted import generate_rows
from manual_pages import ROOT, read_code_blocks, read_commands

from learners import LEARNER_NAMES
from learners.registry import get_spec
from walklore.cli import main

PAGES = [str(path.relative_to(ROOT)) for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))]
PAGE_SEQUENCES = {
    "papers": ["README.md", "docs/camel.md", "docs/queries.md", "docs/metapath2vec.md"],
    "interactions": ["docs/dien.md", "docs/viewing.md"],
    "checkins": ["docs/structrl.md"],
    "ratings": ["docs/derek.md"],
}
"""Pages whose commands run on one graph, in this order."""
TESTED_ELSEWHERE = {"docs/operations.md", "docs/own-graph.md"}


@pytest.fixture(name="files")
def write_example_files(tmp_path, monkeypatch):
    """Write the files that the manual names into the working directory, and shorten training."""
    monkeypatch.chdir(tmp_path)
    rows = {}
    for spec in map(get_spec, LEARNER_NAMES):
        rows |= generate_rows(spec.name, 0.2)
        monkeypatch.setitem(spec.presets, "default", get_quick_settings(spec.name) | {"epochs": 1})
    monkeypatch.delitem(get_spec("metapath2vec").presets["default"], "meta_paths")
    papers, events, checkins = rows["papers"], rows["interactions"], rows["checkins"]
    papers["id"] = papers["id"].replace("paper-50", "paper-500")
    later = checkins[:5].assign(utc_time=1_800_000_000)
    tables = {
        **rows,
        "events": events,
        "pairs": events[["user_id", "item_id"]][:5],
        "later": later,
        "when": later[["user_id", "utc_time"]],
        "ids": papers[["id"]][:5],
        "drafts": pd.DataFrame({"id": ["draft"], "title": ["Sparse graph layout"]}),
    }
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
        table.to_json(f"{name}.jsonl", orient="records", lines=True)


@pytest.mark.parametrize("sequence", PAGE_SEQUENCES)
def test_documented_commands_run(files, cli, sequence):
    for arguments in (
        arguments for page in PAGE_SEQUENCES[sequence] for arguments in read_commands(page)
    ):
        if arguments[0] == "browse":  # It runs until it is stopped: see test_demo.py.
            continue
        arguments = [argument.replace("PAPER_ID", "paper-500") for argument in arguments]
        result = cli(*arguments, *["--force"] * (arguments[0] == "train"))
        assert result.exit_code == 0, (arguments, result.stderr)
        assert result.stdout and "No rows" not in result.stderr, arguments


def test_every_page_with_commands_is_tested():
    tested = TESTED_ELSEWHERE.union(*PAGE_SEQUENCES.values())
    assert {page for page in PAGES if read_commands(page)} == tested


def test_documented_python_runs(files, lore, server, monkeypatch, capsys):
    monkeypatch.setattr("walklore.gate.MIN_CASES", 10**6)
    for name, value in server.items():
        monkeypatch.setenv(name, value)
    exec(read_code_blocks("docs/reference.md", "python")[0])
    assert "draft" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def iterate_commands(group, prefix=""):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from iterate_commands(command, f"{name} ")
        else:
            yield prefix + name, command


def test_every_command_and_option_has_help_and_docs():
    reference = (ROOT / "docs/reference.md").read_text()
    for name, command in iterate_commands(main):
        assert command.help and f"`{name}" in reference, name
        for option in (p for p in command.params if isinstance(p, click.Option)):
            assert option.help and any(o in reference for o in option.opts + option.secondary_opts)


@pytest.mark.parametrize("learner", LEARNER_NAMES)
def test_every_setting_is_documented(learner):
    page = (ROOT / f"docs/{learner}.md").read_text()
    settings = get_spec(learner).config_type.model_fields
    assert [name for name in settings if f"`{name}`" not in page] == []
