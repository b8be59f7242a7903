"""A local server that runs Neo4j 5.26, the long-term release, for tests and benchmarks."""

import os
import re
from pathlib import Path

from graphstore import Progress, StoreError
from graphstore.local.server import LocalServer

VERSION = "5.26.30"
# Neo4j 5.26 refuses to start with these settings, which later versions introduced.
UNKNOWN_SETTINGS = re.compile(
    r"^(db\.query\.default_language|\S*(fleet_|x_forward|quiet_period_duration)).*\n", re.MULTILINE
)


class LtsServer(LocalServer):
    """Neo4j 5.26 needs Java 17 or 21: the variable LTS_JAVA is the path of that executable."""

    main_class = "org.neo4j.server.CommunityEntryPoint"

    def __init__(self, directory: Path, class_path: str) -> None:
        super().__init__(directory)
        if not (java := os.environ.get("LTS_JAVA")):
            raise StoreError("Neo4j 5.26 needs Java 17 or 21: set LTS_JAVA to that executable.")
        self._java_command = [java, "-cp", class_path]

    def _build_java_command(self, progress: Progress) -> list[str]:
        return self._java_command

    def _render_settings(self) -> str:
        return UNKNOWN_SETTINGS.sub("", super()._render_settings())
