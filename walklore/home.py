"""The directory that holds a graph's runs, and records which database that graph is in."""

import os
from collections.abc import Mapping
from pathlib import Path

from graphstore import Progress
from graphstore.gateway import Address, Gateway
from graphstore.local.server import LocalServer
from graphstore.mapping import load_mapping
from graphstore.schema import Schema
from walklore.errors import WalkloreError
from walklore.storage import read_record, write_record

FORMAT = 1
LOCAL = "the local server"


class Home:
    def __init__(self, path: Path, environment: Mapping[str, str]) -> None:
        self.path = path.resolve()
        self._parent = path.absolute().parent
        self.server = LocalServer(self.path / "neo4j", dict(os.environ) | dict(environment))
        self._record_path = self.path / "home.json"
        self._remote_address = None
        if uri := environment.get("NEO4J_URI"):
            self._remote_address = Address(
                uri,
                environment.get("NEO4J_USERNAME") or "neo4j",
                environment.get("NEO4J_PASSWORD", ""),
                environment.get("NEO4J_DATABASE") or None,
            )

    def ensure_directory(self, name: str) -> Path:
        """Return a subdirectory, private and ignored by git even if the home has other uses."""
        for path in (self.path, self.path / name):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not os.listdir(path):  # noqa: PTH208
                path.chmod(0o700)
                (path / ".gitignore").write_text("*\n")
        return self.path / name

    def read_database_name(self) -> str | None:
        """Return the database that this home has used, if any."""
        return (
            read_record(self._record_path, FORMAT)["database"]
            if self._record_path.exists()
            else None
        )

    def has_database(self) -> bool:
        return bool(self._remote_address or self.read_database_name())

    def get_mapping_path(self) -> Path:
        """Return the path beside the home, which git can track, unless the home has its own."""
        inner_path = self.path / "walklore.toml"
        return inner_path if inner_path.exists() else self._parent / inner_path.name

    def load_schema(self) -> Schema:
        return load_mapping(path) if (path := self.get_mapping_path()).exists() else Schema()

    def start_server(self, progress: Progress) -> Address:
        self.ensure_directory("neo4j")
        return self.server.ensure_running(progress)

    def open_gateway(self, progress: Progress, *, switch: bool = False) -> Gateway:
        """The home is bound to a database only after connecting, so a typo is not recorded."""
        requested = LOCAL
        bound = self.read_database_name()
        if self._remote_address:
            host = self._remote_address.uri.partition("://")[2].rpartition("@")[2].rstrip("/")
            requested = (
                f"{host or self._remote_address.uri}/{self._remote_address.database or 'neo4j'}"
            )
        if bound not in (None, requested) and not switch:
            raise WalkloreError(
                f"{self.path} belongs to {bound}, not {requested}: "
                "correct NEO4J_URI, use another --home, or run `walklore db switch`."
            )
        gateway = Gateway(self._remote_address or self.start_server(progress))
        if bound != requested:
            write_record(
                self.ensure_directory(".") / self._record_path.name, FORMAT, {"database": requested}
            )
        return gateway
