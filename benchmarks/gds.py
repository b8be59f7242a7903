"""A local server with Neo4j's Graph Data Science library, as a peer. Needs Maven and LTS_JAVA."""

import shutil
import subprocess
from contextlib import contextmanager

import numpy as np
from lts_server import VERSION, LtsServer

from walklore import Walklore

ARTIFACTS = [("org.neo4j", "neo4j", VERSION)] + [
    ("org.neo4j.gds", name, "2.13.9")
    for name in "proc proc-sysinfo opengds-extension open-model-catalog open-write-services".split()
]
DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>walklore</groupId><artifactId>gds</artifactId><version>1</version><dependencies>
{"".join(DEPENDENCY.format(*artifact) + "</dependency>" for artifact in ARTIFACTS)}
</dependencies></project>"""


class GdsServer(LtsServer):
    def _render_settings(self) -> str:
        return super()._render_settings() + "dbms.security.procedures.unrestricted=gds.*\n"


@contextmanager
def start_server(directory):
    (directory / "pom.xml").write_text(POM)
    copy = ["dependency:copy-dependencies", "-DoutputDirectory=jars", "-Dmdep.prependGroupId"]
    subprocess.run(["mvn", "-q", "-B", *copy, "-DincludeScope=runtime"], cwd=directory, check=True)
    (plugins := directory / "home/neo4j/plugins").mkdir(parents=True)
    for jar in directory.glob("jars/org.neo4j.gds*"):
        shutil.copy(jar, plugins)
    server = GdsServer(plugins.parent, str(directory / "jars/*"))
    try:
        address = server.ensure_running(lambda label, done, total: None)
        environment = {"NEO4J_URI": address.uri, "NEO4J_PASSWORD": address.password}
        with Walklore(directory / "home", environment=environment) as lore:
            yield lore
    finally:
        server.stop_process()


def project_graph(lore, name, graph):
    """Project the whole heterograph, undirected, with each node's index as its id."""
    offsets = graph.get_label_offsets()
    ends = np.hstack(
        [
            np.add(matrix.nonzero(), [[offsets[start]], [offsets[end]]])
            for (start, _, end), matrix in graph.relations.items()
        ]
    )
    lore.query(
        "UNWIND range(0, size($starts) - 1) AS n "
        "RETURN gds.graph.project($name, $starts[n], $ends[n], {}, "
        "{undirectedRelationshipTypes: ['*'], readConcurrency: 2}).nodeCount",
        {"name": name, "starts": ends[0], "ends": ends[1]},
    )


def compute_embeddings(lore, name, node_count, method, settings):
    """Return the vectors, and the seconds that computing them took."""
    parameters = {"name": name, "settings": {"concurrency": 2, "mutateProperty": "v", **settings}}
    milliseconds = lore.query(f"CALL gds.{method}.mutate($name, $settings)", parameters)[
        "computeMillis"
    ]
    rows = lore.query("CALL gds.graph.nodeProperty.stream($name, 'v')", parameters)
    lore.query("CALL gds.graph.nodeProperties.drop($name, ['v'])", parameters)
    vectors = np.zeros((node_count, settings["embeddingDimension"]), np.float32)
    vectors[rows["nodeId"]] = rows["propertyValue"].tolist()
    return vectors, milliseconds[0] / 1000
