"""The Python API. Each method delegates to a function, and each command calls one method."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import pandas as pd
lazy import networkx as nx

from graphstore import Progress
from graphstore.introspection import GraphInspector
from graphstore.mapping_inference import infer_mapping
from graphstore.readers.layout import ReadOptions
from graphstore.readers.reader import Source
from learners.spec import TableSpec
from walklore import doctor, ingestion, operations, pipeline, prediction, query_runner
from walklore.errors import WalkloreError, convert_errors
from walklore.home import Home
from walklore.plan import build_model_name
from walklore.runs import Run
from walklore.workspace import PathLike, Settings, Workspace
lazy from learners.derek.disclosure import measure_disclosure
lazy from walklore import report
lazy from walklore.browser.site import Site, serve_browser
lazy from walklore.walks import draw_meta_path_walks


class Walklore:
    """One graph, and the directory that holds its runs.

    Every method raises WalkloreError for an expected failure, such as invalid input or an
    unreachable server. A `learner` is camel, derek, dien, metapath2vec or structrl. A `name` tells
    several models of one learner apart. A `run` is a Run, its id or its directory.

    Args:
        home: The directory for runs and the local server. The default is WALKLORE_HOME, or else
            `.walklore`.
        environment: Replaces the process's variables as the source of NEO4J_URI and the others.
        progress: Is called with a stage's label, its completed amount, and its total or None.
    """

    def __init__(
        self,
        home: PathLike | None = None,
        *,
        environment: Mapping[str, str] | None = None,
        progress: Progress | None = None,
    ) -> None:
        environment = os.environ if environment is None else environment
        self._workspace = Workspace(
            Home(Path(home or environment.get("WALKLORE_HOME") or ".walklore"), environment),
            progress or (lambda label, done, total: None),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection. The local server keeps running."""
        self._workspace.close_gateway()

    @convert_errors()
    def db_start(self) -> dict[str, Any]:
        """Start the local server unless it is running, and return `db_status()`."""
        self._workspace.home.start_server(self._workspace.progress)
        return self.db_status()

    @convert_errors()
    def db_stop(self) -> bool:
        """Stop the local server, and return whether it was running. Its data is kept."""
        self.close()
        return self._workspace.home.server.stop_process()

    @convert_errors()
    def db_status(self) -> dict[str, Any]:
        """Return the local server's `running`, `uri`, `username`, `password` and `browser`."""
        server = self._workspace.home.server
        if server.find_process() is None:
            return {"running": False} | dict.fromkeys(("uri", "username", "password", "browser"))
        login = {k: v for k, v in asdict(server.get_address()).items() if k != "database"}
        return {"running": True, **login, "browser": server.get_browser_url()}

    @convert_errors()
    def db_switch(self) -> str | None:
        """Bind the home to the database that the environment names now, and return its name."""
        self.close()
        self._workspace.home.open_gateway(self._workspace.progress, switch=True).close()
        return self._workspace.home.read_database_name()

    @convert_errors()
    def init(self) -> Path:
        """Infer walklore.toml from the graph, and return its path. It must not exist yet."""
        if (path := self._workspace.home.get_mapping_path()).exists():
            raise WalkloreError(f"{path} exists already: edit it, or delete it for a new draft.")
        inspector = GraphInspector(self._workspace.get_gateway())
        self._workspace.progress("Reading the schema", 0, None)
        if not inspector.relationship_samples:
            raise WalkloreError("The graph has no relationships to map: check NEO4J_URI.")
        path.write_text(infer_mapping(inspector))
        return path

    @convert_errors()
    def doctor(
        self,
        learner: str | None = None,
        *,
        name: str | None = None,
        settings: Settings | None = None,
    ) -> pd.DataFrame:
        """Check the graph, the mapping and this machine, for `learner` or for each learner.

        Returns:
            A row per finding, with `learner`, `status`, `subject` and `detail`.
        """
        return doctor.check_learners(self._workspace, learner, name, settings)

    @convert_errors()
    def ingest(
        self,
        kind: str,
        *sources: Source,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        date_order: str | None = None,
        id_prefix: str = "",
        skip_bad: bool = False,
        dry_run: bool = False,
    ) -> dict[str, Any]:
        """Load rows into the graph. Every row is validated before the first is written.

        Args:
            kind: papers, interactions, items, checkins, ratings or users.
            sources: Files, directories, zip archives or DataFrames.
            columns: The heading of each column that is not recognised, by its standard name.
            encoding: The files' text encoding.
            date_order: dmy or mdy, for a date such as 01/02/2024.
            id_prefix: Text to put before every id.
            skip_bad: Write invalid rows to a file and load the others, instead of raising.
            dry_run: Read and validate only.

        Returns:
            `rows`, `skipped`, `rejects` and `files`, with `counts` or, for a dry run, `preview`.
        """
        options = ReadOptions(encoding, date_order, columns or {}, id_prefix)
        return ingestion.ingest_files(self._workspace, kind, sources, options, skip_bad, dry_run)

    @convert_errors()
    def extract(
        self, learner: str, output: PathLike | None = None, *, settings: Settings | None = None
    ) -> Path:
        """Save the tables that `learner` trains on with `settings`, and return their directory.

        `output` must be new or empty. The default is a directory in the home.
        """
        return pipeline.extract_snapshot(self._workspace, learner, output, settings)

    @convert_errors()
    def train(
        self,
        learner: str,
        *,
        name: str | None = None,
        preset: str = "default",
        settings: Settings | None = None,
        seed: int = 0,
        device: str = "auto",
        snapshot: PathLike | None = None,
        publish: bool = True,
        force: bool = False,
    ) -> Run:
        """Check, extract, fit, evaluate beside baselines, refit on all data, and publish.

        Args:
            preset: default, or paper for the method as published.
            settings: Changes to the preset.
            seed: From 0 to 2³² − 1.
            device: auto, cpu or cuda.
            snapshot: A directory from `extract`. No database is used, and nothing is published.
            publish: Whether to write the outputs into the graph.
            force: Publish even if the quality gate objects.

        Returns:
            The saved run. Under `torchrun`, every rank returns it.

        Raises:
            HeldBack: If the quality gate stops the run, which is still saved.
        """
        return pipeline.train_model(
            self._workspace, learner, name, preset, settings, seed, device, snapshot, publish, force
        )

    @convert_errors()
    def run(
        self, learner: str, run: Run | PathLike | None = None, *, name: str | None = None
    ) -> Run:
        """Return the saved `run`, or else the model's latest."""
        return self._workspace.find_run(learner, run, name)

    @convert_errors()
    def runs(self, learner: str | None = None) -> pd.DataFrame:
        """Return the saved runs, oldest first, with their state and margin over baselines."""
        return operations.describe_runs(self._workspace, learner)

    @convert_errors()
    def evaluate(
        self, learner: str, run: Run | PathLike | None = None, *, name: str | None = None
    ) -> pd.DataFrame:
        """Return the held-out metrics that `train` measured for `run`, or else the latest run."""
        return self.run(learner, run, name=name).metrics

    @convert_errors()
    def reveals(self, learner: str, attribute: str, *, name: str | None = None) -> pd.DataFrame:
        """Return how well the published user vectors predict the declared `attribute`."""
        table = TableSpec(
            "vectors_and_attribute",
            {"model": build_model_name(learner, name), "attribute": attribute},
        )
        plan = self._workspace.build_plan("derek", None, "default", None)
        return measure_disclosure(
            self._workspace.extract_tables(plan, [table])[table.name], attribute
        )

    @convert_errors()
    def publish(
        self,
        learner: str,
        run: Run | PathLike | None = None,
        *,
        name: str | None = None,
        force: bool = False,
    ) -> pd.DataFrame:
        """Make `run`, or else the latest run, the one that queries read.

        Returns:
            A row per output, with the counts written, unchanged and skipped.

        Raises:
            HeldBack: If the quality gate stops the run, and `force` is not set.
        """
        saved_run = self.run(learner, run, name=name)
        return pd.DataFrame(operations.publish_run(self._workspace, saved_run, force).receipt)

    @convert_errors()
    def refresh(
        self, learner: str | None = None, *, name: str | None = None, device: str = "auto"
    ) -> pd.DataFrame:
        """Apply the live run of `learner`, or of each model, to the current graph.

        Returns:
            The rows that `publish` returns. Only the outputs that changed are written.
        """
        model = build_model_name(learner, name) if learner else None
        return operations.refresh_models(self._workspace, model, device)

    @convert_errors()
    def rollback(self, learner: str, *, name: str | None = None) -> Run:
        """Make the run that was published before the live one live again, and return it."""
        return operations.roll_back_model(self._workspace, learner, name)

    @convert_errors()
    def unpublish(self, learner: str, *, name: str | None = None) -> None:
        """Remove everything that publishing this model added to the graph."""
        operations.create_publisher(
            self._workspace, build_model_name(learner, name)
        ).unpublish_model()

    @convert_errors()
    def predict(
        self,
        learner: str,
        input: Source | None = None,
        *,
        top: int = 10,
        run: Run | PathLike | None = None,
        name: str | None = None,
        settings: Settings | None = None,
        device: str = "auto",
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        date_order: str | None = None,
    ) -> pd.DataFrame:
        """Predict from the current graph with `run`, else the published run, else the latest.

        Args:
            input: A file or DataFrame of queries, which are not stored. Without it, the learner
                predicts for the stored nodes.
            top: The length of each ranking, from 1 to 10,000.
            settings: Those of the learner's settings that may change at prediction time.
            device: auto, cpu or cuda.
            columns, encoding, date_order: As for `ingest`.

        Returns:
            Rows with the columns that the learner's page of the manual gives.
        """
        options = ReadOptions(encoding, date_order, columns or {})
        queries = None if input is None else prediction.read_queries(learner, input, options)
        return prediction.predict_rows(
            self._workspace, learner, queries, top, run, name, settings, device
        )

    @convert_errors()
    def query(
        self, query: str, parameters: Mapping[str, Any] | None = None, *, write: bool = False
    ) -> pd.DataFrame:
        """Return the rows of a shipped query by its name, or of any Cypher, with `parameters`.

        A statement that changes the graph is refused unless `write` is set.
        """
        parameters = parameters or {}
        if query_runner.is_query_name(query):
            parameters = query_runner.bind_shipped_parameters(query, parameters)
            query, parameters = query_runner.prepare_query(
                self._workspace.get_gateway(), query, parameters
            )
        return query_runner.run_query(self._workspace.get_gateway(), query, parameters, write)

    def queries(self) -> pd.DataFrame:
        """Return the `name`, `parameters` and `purpose` of each shipped query."""
        return query_runner.list_shipped_queries()

    @convert_errors()
    def query_text(self, name: str, parameters: Mapping[str, Any] | None = None) -> str:
        """Return the Cypher of the shipped query `name`, in this graph's names.

        `parameters` may select the model and the labels that the text refers to.
        """
        schema = self._workspace.home.load_schema()
        if parameters:
            schema = query_runner.resolve_schema(self._workspace.get_gateway(), name, parameters)
        return schema.load_query(query_runner.get_shipped_query(name).name).text

    @convert_errors()
    def walks(
        self,
        meta_path: str,
        starts: Sequence[str | int],
        *,
        walks: int = 1,
        steps: int = 6,
        before: int | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Draw seeded random walks in the database.

        Args:
            meta_path: A Cypher pattern, or letters such as APVPA.
            starts: The keys of the start nodes.
            walks: The walks from each start.
            steps: The steps in each walk, at most 1,000.
            before: A year. Nodes and relationships from that year on are not walked.
            seed: The same seed gives the same walks.

        Returns:
            A row per walk, with its index in `walk` and its keys in `nodes`.
        """
        return draw_meta_path_walks(
            self._workspace.get_gateway(), meta_path, starts, walks, steps, before, seed
        )

    @convert_errors()
    def transition_graph(self, user: str | int, before: str | None = None) -> nx.DiGraph:
        """Return the moves of `user` between categories before an ISO time, weighted by count."""
        edges = self.query("transitions", {"user": user, "before": before or ""})
        return nx.from_pandas_edgelist(
            edges.rename(columns={"moves": "weight"}), edge_attr="weight", create_using=nx.DiGraph
        )

    @convert_errors()
    def browse(self, port: int = 0) -> Site:
        """Serve Neo4j Browser with a guide to this graph, on `port` or else a free one.

        Returns:
            A context manager with the address in `url`. It serves until it is closed.
        """
        return serve_browser(self._workspace.get_gateway(), port, self._workspace.progress)

    @convert_errors()
    def report(
        self,
        run: Run | PathLike | None = None,
        output: PathLike | None = None,
        *,
        user: str | int | None = None,
    ) -> Path:
        """Write an HTML page of charts, and return its path.

        Args:
            run: A run, a model's name for its latest run, or None for the latest of all.
            output: The file. The default is the run's id with `.html`.
            user: A user whose history is also drawn, for dien or structrl.
        """
        return report.write_report(self._workspace, run, output, user)
