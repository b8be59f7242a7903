"""Rewrite graphstore/local/jars.txt for other versions of Neo4j and Browser. Needs Maven.

python scripts/pin_jars.py 2026.10.2 5.24.0
"""

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>walklore</groupId><artifactId>jars</artifactId><version>1</version><dependencies>
<dependency><groupId>org.neo4j</groupId><artifactId>neo4j</artifactId>
<version>{}</version>
<!-- Only the offline import of Parquet files needs this, and walklore does not use that. -->
<exclusions><exclusion><groupId>blue.strategic.parquet</groupId><artifactId>*</artifactId>
</exclusion></exclusions></dependency>
<dependency><groupId>org.neo4j.client</groupId><artifactId>neo4j-browser</artifactId>
<version>{}</version></dependency>
</dependencies></project>"""


def resolve_pins(server: str, browser: str) -> str:
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "pom.xml").write_text(POM.format(server, browser))
        options = ["-DincludeScope=runtime", "-DoutputAbsoluteArtifactFilename", "-DoutputFile=out"]
        subprocess.run(["mvn", "-q", "-B", "dependency:list", *options], cwd=directory, check=True)
        resolved = [line for line in Path(directory, "out").read_text().split() if ":jar:" in line]
    lines = []
    for entry in sorted(resolved):
        group, artifact, _, *classifier, version, _, path = entry.split(":")
        digest = hashlib.sha256(Path(path).read_bytes()).hexdigest()
        lines.append(f"{digest} {':'.join([group, artifact, version, *classifier])}\n")
    return "".join(lines)


if __name__ == "__main__":
    (Path(__file__).parents[1] / "graphstore/local/jars.txt").write_text(
        resolve_pins(*sys.argv[1:])
    )
