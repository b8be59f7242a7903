"""Fetch the server's jars, pinned by checksum, into one cache per user."""

import hashlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from filelock import FileLock
from platformdirs import user_cache_path
lazy import requests
lazy import tenacity
lazy from jgo.maven import MavenContext

from graphstore import Progress, StoreError

PINS = Path(__file__).with_name("jars.txt")
THREAD_COUNT = 16
TIMEOUT_SECONDS = 15
"""The limit for connecting and for each read, not for a whole download."""
MAX_ATTEMPTS = 5
BACKOFF_SECONDS = 1.0
"""The delay before a jar's second attempt. It doubles for each further attempt."""
RETRY_DEADLINE_SECONDS = 30
"""No retry follows a failure this long after a jar's first attempt, so an outage ends promptly."""


class ChecksumError(Exception):
    """A download's SHA-256 differs from the pinned one."""


def get_class_path(progress: Progress, pins: str | None = None) -> str:
    """Return the Java class path of Neo4j and Browser, downloading the jars that are not cached.

    `pins` has a line of SHA-256 and Maven coordinates per jar, and defaults to the text of PINS.
    """
    return str(_fetch_jars(pins or PINS.read_text(), "", progress)[0].with_name("*"))


def get_browser_jar(progress: Progress) -> Path:
    return _fetch_jars(PINS.read_text(), ":neo4j-browser:", progress)[0]


def _fetch_jars(pins: str, name_filter: str, progress: Progress) -> list[Path]:
    """Return the cached path of each pinned jar whose coordinates contain `name_filter`."""
    cache = Path(os.environ.get("WALKLORE_CACHE") or user_cache_path("walklore")).resolve()
    directory = cache / f"neo4j-{hashlib.sha256(pins.encode()).hexdigest()[:12]}"
    directory.mkdir(parents=True, exist_ok=True)
    paths = {
        pin: directory / f"{pin.split()[1].replace(':', '_')}.jar"
        for pin in pins.splitlines()
        if name_filter in pin
    }
    with FileLock(directory / "lock"):
        if missing := {pin: path for pin, path in paths.items() if not path.exists()}:
            for partial_download in directory.glob("tmp*/"):  # Left by a killed process.
                shutil.rmtree(partial_download)
            _download_jars(missing, len(paths), progress)
    return list(paths.values())


def _download_jars(missing: dict[str, Path], jar_count: int, progress: Progress) -> None:
    """Download in parallel. The first jar that exhausts its retries cancels the others."""
    label = f"Downloading Neo4j Community (once): {len(missing)} of {jar_count} jars"
    progress(label, 0, len(missing))
    cancelled = Event()
    pool = ThreadPoolExecutor(THREAD_COUNT)
    try:
        futures = [pool.submit(_download_with_retries, *jar, cancelled) for jar in missing.items()]
        for done_count, future in enumerate(as_completed(futures), 1):
            future.result()
            progress(label, done_count, len(missing))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def _download_with_retries(pin: str, output_path: Path, cancelled: Event) -> None:
    sha256, coordinates = pin.split()
    # jgo raises RuntimeError for every HTTP error status.
    retryable_errors = (requests.RequestException, RuntimeError, ChecksumError)
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(retryable_errors),
        stop=tenacity.stop_after_attempt(MAX_ATTEMPTS)
        | tenacity.stop_after_delay(RETRY_DEADLINE_SECONDS),
        wait=tenacity.wait_exponential(BACKOFF_SECONDS),
        sleep=tenacity.sleep_using_event(cancelled),
        reraise=True,
    )
    try:
        for attempt in retrying:
            if cancelled.is_set():
                return
            with attempt:
                _download_jar(coordinates, sha256, output_path)
    except retryable_errors as error:
        cause = "the connection failed"
        if isinstance(error, ChecksumError):
            cause = "it has a wrong checksum"
        elif isinstance(error, RuntimeError):
            cause = "the server answered with an HTTP error"
        raise StoreError(
            f"Could not download {coordinates} from Maven Central, since {cause}: check the "
            "network and run this again to resume, or set NEO4J_URI to a server of your own."
        ) from error


def _download_jar(coordinates: str, sha256: str, output_path: Path) -> None:
    """Create `output_path` atomically, and only if the download's checksum is `sha256`."""
    group, name, version, *classifier = coordinates.split(":")
    with TemporaryDirectory(prefix="tmp", dir=output_path.parent) as directory:
        context = MavenContext(repo_cache=Path(directory), timeout=TIMEOUT_SECONDS)
        release = context.project(group, name).at_version(version)
        path = release.artifact(classifier="".join(classifier)).resolve()
        if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
            raise ChecksumError(coordinates)
        path.replace(output_path)
