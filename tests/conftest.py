"""One real Neo4j for the whole suite, emptied before each test that writes to it."""

import os
import subprocess
import sys

import lts_server
import pin_jars
import pytest
import torch
import trustme
from click.testing import CliRunner
from cryptography.hazmat.primitives import serialization as pem
from graph_state import clear_graph
from hypothesis import settings
from in_memory import ignore_progress

from graphstore.gateway import Address, Gateway
from graphstore.local.jars import get_class_path
from graphstore.local.server import SHORT_JOB_VARIABLES, LocalServer
from learners.registry import get_synthetic_dataset
from walklore import Walklore
from walklore.cli import main

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# The models are tiny, and threads that spin beside the server only slow them.
torch.set_num_threads(1)
os.environ.update(SHORT_JOB_VARIABLES, OMP_NUM_THREADS="1")

# Triton reads this when it is imported, and then runs its kernels on the CPU.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

# The tests erase graphs, so they must never connect to a developer's own server.
for variable in [name for name in os.environ if name.startswith(("NEO4J_", "WALKLORE_HOME"))]:
    del os.environ[variable]

QUICK_SETTINGS = {
    "camel": {"dimension": 8, "term_dimension": 16, "epochs": 2},
    "derek": {"attributes": "plan,age", "epochs": 2},
    "dien": {"dimension": 8, "epochs": 2},
    "metapath2vec": {"meta_paths": "(:Paper)<-[:WROTE]-(:Author)", "dimension": 16, "epochs": 3},
    "structrl": {"epochs": 1, "autoencoder_epochs": 2, "adversary": 0},
}


def pytest_addoption(parser):
    parser.addoption(
        "--neo4j-lts",
        action="store_true",
        help="Run the suite's server as Neo4j 5.26. Needs Maven, and Java 17 or 21 in LTS_JAVA.",
    )


class SuiteServer(LocalServer):
    """It also accepts TLS, with a certificate from its own authority."""

    def get_authority_path(self):
        return self.directory / "authority.pem"

    def _render_settings(self):
        authority, keys = trustme.CA(), self.directory / "certificates/bolt"
        issued = authority.issue_cert("127.0.0.1")
        authority.cert_pem.write_to_path(self.get_authority_path())
        keys.mkdir(parents=True, exist_ok=True)
        issued.cert_chain_pems[0].write_to_path(keys / "public.crt")
        key = pem.load_pem_private_key(issued.private_key_pem.bytes(), None)
        key_format = pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()
        (keys / "private.key").write_bytes(key.private_bytes(*key_format))
        lines = ["server.bolt.tls_level=OPTIONAL", "dbms.ssl.policy.bolt.enabled=true"]
        lines += ["dbms.ssl.policy.bolt.client_auth=NONE"]
        return super()._render_settings() + "\n".join(lines)


class LtsSuiteServer(SuiteServer, lts_server.LtsServer):
    pass


@pytest.fixture(scope="session", name="suite_server")
def start_suite_server(tmp_path_factory, pytestconfig):
    directory = tmp_path_factory.mktemp("server")
    if pytestconfig.getoption("neo4j_lts"):
        pins = pin_jars.resolve_pins(lts_server.VERSION, "5.24.0")
        server = LtsSuiteServer(directory, get_class_path(ignore_progress, pins))
    else:
        server = SuiteServer(directory)
    server.ensure_running(ignore_progress)
    yield server
    server.stop_process()


@pytest.fixture(scope="session", name="server")
def get_server_variables(suite_server):
    """Return the variables that point at the suite's server."""
    address = vars(suite_server.get_address())
    return {f"NEO4J_{name.upper()}": address[name] for name in ("uri", "username", "password")}


@pytest.fixture(name="lore")
def open_client(server, tmp_path):
    with Walklore(tmp_path / "home", environment=server) as client:
        clear_graph(client)
        yield client


@pytest.fixture(name="gateway")
def open_gateway(server, lore):
    gateway = Gateway(Address(*server.values()))
    yield gateway
    gateway.close()


@pytest.fixture(name="cli")
def create_command_runner(server, lore, tmp_path):
    """Return a function that runs a command in this process, on the home and graph of `lore`."""

    def invoke_command(*arguments, **variables):
        command = ["--home", str(tmp_path / "home"), *map(str, arguments)]
        return CliRunner().invoke(main, command, env=server | variables, catch_exceptions=False)

    return invoke_command


def spawn_command(*arguments, **options):
    """Start a walklore command in another process."""
    command = [sys.executable, "-m", "walklore", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def get_quick_settings(learner):
    """Return settings that train quickly, with no regard for quality."""
    return QUICK_SETTINGS.get(learner) or get_synthetic_dataset(learner).test_settings
