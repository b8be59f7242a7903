"""The local server, started and stopped by separate processes."""

import json
import re
import socket
import stat
import time
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import pytest
from conftest import spawn_command

from graphstore import queries
from graphstore.local.server import LocalServer
from walklore import Walklore, WalkloreError

DISABLED_SETTINGS = [
    "client.allow_telemetry",
    "dbms.fleet_manager.enabled",
    "dbms.usage_report.enabled",
    "server.fleet_discovery.enabled",
    "server.http.x_forward.enabled",
]


@pytest.fixture(scope="module", name="home")
def create_home(tmp_path_factory):
    """Yield a home whose server was started by two concurrent ingests."""
    directory = tmp_path_factory.mktemp("local")
    (directory / "papers.csv").write_text("id,title,authors\n1,One,Ann; Bob\n")
    path, ingest = directory / "a home", ["ingest", "papers", directory / "papers.csv", "--json"]
    processes = [spawn_command("--home", path, *ingest) for _ in range(2)]
    try:
        results = [process.communicate() for process in processes]
        assert [process.returncode for process in processes] == [0, 0], results
        assert sum(json.loads(out)["rows"] for out, _ in results) == len(results)
        yield path
    finally:
        Walklore(path).db_stop()


def test_server_listens_on_loopback_without_telemetry(home):
    with Walklore(home) as lore:
        status = lore.db_status()
        settings = lore.query("SHOW SETTINGS YIELD name, value").set_index("name")["value"]
    process = LocalServer(home / "neo4j").find_process()
    listening = [c.laddr.ip for c in process.net_connections() if not c.raddr]
    assert len(listening) == 2 and all(ip.endswith("127.0.0.1") for ip in listening)
    assert process.net_connections("udp") == []
    assert settings[DISABLED_SETTINGS].to_dict() == dict.fromkeys(DISABLED_SETTINGS, "false")
    assert stat.S_IMODE((home / "neo4j/password").stat().st_mode) == 0o600
    assert stat.S_IMODE(home.stat().st_mode) == 0o700
    assert (home / ".gitignore").read_text() == "*\n"
    assert status["password"] not in " ".join(process.cmdline())
    with build_opener(ProxyHandler({})).open(status["browser"]) as page:
        assert "default-src 'self'" in page.headers["Content-Security-Policy"]
        assert b"Neo4j Browser" in page.read()


def test_first_start_logs_no_warning(home):
    log_path = home / "neo4j/console.log"
    deadline = time.monotonic() + 60
    while "Started." not in log_path.read_text() and time.monotonic() < deadline:
        time.sleep(0.1)
    log = log_path.read_text()
    assert "Started." in log
    assert re.findall(r".*(?:WARN|ERROR).*", log) == []


def test_queries_without_prefix_use_cypher_5(home):
    query = "WITH 1 AS a$b RETURN a$b AS value"  # Cypher 25 rejects $ in an unquoted identifier.
    with Walklore(home) as lore:
        assert lore.query(query)["value"][0] == 1
        with pytest.raises(WalkloreError, match="refused the query"):
            lore.query(f"CYPHER 25 {query}")


def test_compose_file_matches_local_server(home):
    compose = (Path(__file__).parents[1] / "docker-compose.yml").read_text()
    with Walklore(home) as lore:
        version = lore.query(queries.read_query("schema/server_version").text)["version"][0]
    assert f"image: neo4j:{version}-community" in compose
    for name in DISABLED_SETTINGS:
        assert f'NEO4J_{name.replace("_", "__").replace(".", "_")}: "false"' in compose


def test_killed_server_restarts_with_its_data_on_another_port(home):
    with Walklore(home) as lore:
        lore.query("CREATE (:Kept)", write=True)
        port = urlsplit(lore.db_status()["uri"]).port
        process = LocalServer(home / "neo4j").find_process()
        process.kill()
        process.wait(30)
        (home / "neo4j/lock").write_text("left behind")
        with socket.create_server(("127.0.0.1", port)):
            assert not lore.db_status()["running"]
            assert lore.query("MATCH (n:Kept) RETURN count(n) AS n")["n"][0] == 1
            assert urlsplit(lore.db_status()["uri"]).port != port


def test_home_refuses_another_database_until_switched(home, server):
    with Walklore(home) as local, Walklore(home, environment=server) as other:
        local.query("RETURN 1")
        with pytest.raises(WalkloreError, match="belongs to the local server"):
            other.query("RETURN 1")
        other.db_switch()
        assert len(other.query("RETURN 1")) == 1
    with Walklore(home) as local:
        with pytest.raises(WalkloreError, match="not the local server"):
            local.query("RETURN 1")
        local.db_switch()


def test_stop_server(home):
    with Walklore(home) as lore:
        assert lore.db_stop() and not lore.db_stop()
        assert not lore.db_status()["running"]


def test_existing_gitignore_is_kept(server, tmp_path):
    (tmp_path / ".gitignore").write_text("mine\n")
    with Walklore(tmp_path, environment=server) as lore:
        lore.query("RETURN 1")
    assert (tmp_path / ".gitignore").read_text() == "mine\n"
