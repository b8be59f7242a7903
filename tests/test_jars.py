"""Jar downloads, from a Maven repository on loopback that fails as each test specifies."""

import hashlib
import time
from collections import defaultdict
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path
from threading import Event, Thread

import pytest
from click.testing import CliRunner
from in_memory import ignore_progress
from jgo.maven import MavenContext

from graphstore import StoreError
from graphstore.local import jars
from walklore.cli import main

NAMES = [f"part{index}" for index in range(20)]


class RepositoryHandler(BaseHTTPRequestHandler):
    """Serves each jar with its artifact name as content, after the faults queued for that name."""

    def do_GET(self):
        if not self.path.endswith(".jar"):
            self.send_error(404)
            return
        name = self.path.split("/")[-3]
        self.server.request_times[name].append(time.monotonic())
        faults = self.server.faults[name]
        fault = faults.pop(0) if faults else None
        if fault == "unavailable":
            self.send_error(503)
        elif fault == "stalled":
            self.server.stopped.wait()
        elif fault != "disconnected":
            body = b"corrupt" if fault == "corrupt" else name.encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body) + (fault == "truncated")))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Repository(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), RepositoryHandler)
        self.faults, self.request_times = defaultdict(list), defaultdict(list)
        self.stopped = Event()


@pytest.fixture(name="repository")
def start_repository(tmp_path, monkeypatch):
    pins = [f"{hashlib.sha256(name.encode()).hexdigest()} org.example:{name}:1\n" for name in NAMES]
    (tmp_path / "pins").write_text("".join(pins))
    monkeypatch.setattr(jars, "PINS", tmp_path / "pins")
    monkeypatch.setattr(jars, "BACKOFF_SECONDS", 0.05)
    monkeypatch.setenv("WALKLORE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Repository() as server:
        urls = {"test": f"http://127.0.0.1:{server.server_port}"}
        monkeypatch.setattr(jars, "MavenContext", partial(MavenContext, remote_repos=urls))
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.stopped.set()
        server.shutdown()


def read_jars(directory):
    return {path.read_text() for path in directory.rglob("*.jar")}


def test_download_retries_with_backoff_and_reports_progress(repository):
    repository.faults["part3"] = ["unavailable", "disconnected", "truncated", "corrupt"]
    counts = []
    class_path = jars.get_class_path(lambda label, done, total: counts.append((done, total)))
    assert read_jars(Path(class_path).parent) == set(NAMES)
    assert counts == [(done, 20) for done in range(21)]
    delays = [later - earlier for earlier, later in pairwise(repository.request_times["part3"])]
    assert all(delay >= low for delay, low in zip(delays, [0.05, 0.1, 0.2, 0.4], strict=True))


@pytest.mark.parametrize(
    ("fault", "cause"), [("unavailable", "HTTP error"), ("corrupt", "wrong checksum")]
)
def test_failed_download_keeps_other_jars_and_resumes(repository, tmp_path, fault, cause):
    repository.faults["part19"] = [fault] * jars.MAX_ATTEMPTS
    with pytest.raises(StoreError, match=f"org.example:part19:1 .*{cause}"):
        jars.get_class_path(ignore_progress)
    assert read_jars(tmp_path) == set(NAMES[:19])
    repository.request_times.clear()
    (cache,) = (tmp_path / "cache").iterdir()
    (cache / "tmp_from_killed_process").mkdir()
    jars.get_class_path(ignore_progress)
    assert list(repository.request_times) == ["part19"]
    assert read_jars(tmp_path) == set(NAMES) and not list(cache.glob("tmp*"))


@pytest.mark.parametrize("fault", ["disconnected", "stalled"])
def test_outage_ends_command_with_one_sentence(repository, tmp_path, monkeypatch, fault):
    monkeypatch.setattr(jars, "THREAD_COUNT", 2)
    monkeypatch.setattr(jars, "TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr(jars, "RETRY_DEADLINE_SECONDS", 0.4)
    repository.faults.default_factory = lambda: [fault] * 100
    arguments = ["--home", str(tmp_path / "home"), "db", "start"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    progress_line, error_line = result.stderr.splitlines()
    assert result.exit_code == 1 and progress_line.startswith("Downloading Neo4j")
    assert error_line.startswith("Error: Could not download") and "connection failed" in error_line
    assert len(repository.request_times) <= 4  # The queued jars were never requested.
