"""Encrypted and routed addresses, interrupted reads, and servers that are too old."""

import logging
import re
import socket
import threading

import pytest
from conftest import get_quick_settings
from extracted import generate_rows

from graphstore import StoreError
from graphstore.gateway import Address, Gateway
from graphstore.queries import Query
from walklore import Walklore, WalkloreError


@pytest.fixture(name="routed")
def get_routed_variables(server):
    return server | {"NEO4J_URI": server["NEO4J_URI"].replace("bolt", "neo4j+s")}


def test_only_writes_are_routed_to_the_leader_over_tls(
    lore, routed, suite_server, tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("SSL_CERT_FILE", str(suite_server.get_authority_path()))
    with Walklore(tmp_path / "routed", environment=routed) as secure:
        secure.ingest("interactions", generate_rows("dien", 0.1)["interactions"])
        secure.train("dien", settings=get_quick_settings("dien"), force=True)
        with caplog.at_level(logging.DEBUG, "neo4j.io"):
            secure.extract("dien")
            assert len(secure.predict("dien"))
            assert len(secure.query("recommendations", {"user": "shopper-1"})) == 10
            secure.query("CREATE (:Mine)", write=True)
    requests = (line for line in caplog.messages if re.search("C: (RUN|BEGIN)", line))
    # A RUN inside an explicit transaction has no options, since its BEGIN has set the mode.
    *reads, write = (line for line in requests if not re.search(r"C: RUN .* \{\}$", line))
    assert len(reads) > 10 and all("'mode': 'r'" in line for line in reads)
    assert "'mode': 'r'" not in write


def test_untrusted_certificate_is_refused(routed, tmp_path):
    with pytest.raises(WalkloreError, match="trusted certificate"):
        Walklore(tmp_path, environment=routed).query("RETURN 1")


def test_routed_read_is_retried_after_disconnect(server):
    uri, *credentials = server.values()
    gateway, rows = Gateway(Address(uri.replace("bolt", "neo4j"), *credentials)), []
    for pooled in gateway._driver._pool.connections.values():
        for connection in pooled:
            connection.socket._socket.shutdown(socket.SHUT_RDWR)
    rows += gateway.read_rows(Query("one", "RETURN 1 AS n"))
    gateway.close()
    assert rows == [{"n": 1}]


def test_old_server_version_is_refused(server, monkeypatch):
    monkeypatch.setattr("graphstore.gateway.MIN_SERVER_VERSION", (9999, 0))
    with pytest.raises(StoreError, match=r"is Neo4j \d.*: upgrade it"):
        Gateway(Address(*server.values()))


def test_old_protocol_version_is_refused():
    def negotiate_bolt_4_4():
        with listener.accept()[0] as client:
            client.recv(20)
            client.sendall(bytes([0, 0, 4, 4]))
            client.recv(1024)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=negotiate_bolt_4_4, daemon=True).start()
        with pytest.raises(StoreError, match=r"old Neo4j.*needs 5\.26"):
            Gateway(Address(f"bolt://127.0.0.1:{listener.getsockname()[1]}", "neo4j", "secret"))
