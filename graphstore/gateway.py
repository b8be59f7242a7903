"""The only user of the driver's sessions: connect, read, write, and convert errors to messages."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import neo4j
from neo4j import exceptions

from graphstore import StoreError
from graphstore.queries import Query
from graphstore.schema import Schema

MIN_SERVER_VERSION = (5, 26)
RETRY_SECONDS = 30
MAX_READ_ATTEMPTS = 10
UPGRADE_ADVICE = "upgrade it, since walklore needs 5.26 or later"

Parameters = Mapping[str, Any]
Row = dict[str, Any]


@dataclass(frozen=True)
class Address:
    uri: str
    username: str
    password: str = field(repr=False)
    database: str | None = None


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    rows: list[Row]
    counters: neo4j.SummaryCounters


class TransactionMemoryError(StoreError):
    """A transaction ran out of memory on the server."""


class ConflictError(StoreError):
    """Another transaction deleted what this one had matched, or the two deadlocked."""


QueryRunner = Callable[[Query, Parameters], QueryResult]


class Gateway:
    def __init__(self, address: Address, schema: Schema | None = None) -> None:
        if "@" in address.uri:
            raise StoreError(
                "NEO4J_URI holds a login: put that in NEO4J_USERNAME and NEO4J_PASSWORD."
            )
        self.address = address
        self.schema = schema or Schema()
        try:
            self._driver = neo4j.GraphDatabase.driver(
                address.uri,
                auth=(address.username, address.password) if address.password else None,
                connection_timeout=10,
                max_transaction_retry_time=RETRY_SECONDS,
                connection_acquisition_timeout=20,
                notifications_min_severity=neo4j.NotificationMinimumSeverity.OFF,
                telemetry_disabled=True,
            )
        except (exceptions.ConfigurationError, ValueError) as error:
            raise StoreError(
                f"NEO4J_URI {address.uri!r} is not a Neo4j address: write it as bolt://host:7687."
            ) from error
        try:
            self._check_server_version()
        except StoreError:
            self.close()
            raise

    def close(self) -> None:
        self._driver.close()

    def read_rows(self, query: Query, values: Parameters | None = None) -> list[Row]:
        parameters = query.bind_parameters(values or {})
        return self._retry_read(lambda tx: _collect_result(tx.run(query.text, parameters)).rows)

    def scan_records[T](
        self, query: Query, values: Parameters, consume: Callable[[Iterable[neo4j.Record]], T]
    ) -> T:
        """Stream a long result through `consume`, which is called again if the read is retried."""

        def run_query(transaction: neo4j.Session | neo4j.ManagedTransaction) -> T:
            result = transaction.run(query.text, query.bind_parameters(values))
            if tuple(result.keys()) != query.columns:
                raise StoreError(
                    f"The query {query.name} returns {', '.join(result.keys())}: "
                    f"make it return {', '.join(query.columns)}."
                )
            return consume(result)

        return self._retry_read(run_query)

    def write_queries(
        self, queries: list[Query], values: Parameters | None = None
    ) -> list[QueryResult]:
        """Run `queries` in one transaction."""
        return self.run_transaction(lambda run: [run(query, values or {}) for query in queries])

    def run_transaction[T](
        self, work: Callable[[QueryRunner], T], *, retry_deadlocks: bool = True
    ) -> T:
        """Run `work` in one write transaction. It is retried, so it must be idempotent."""

        def run_attempt(transaction: neo4j.ManagedTransaction) -> T:
            try:
                return work(
                    lambda query, values: _collect_result(
                        transaction.run(query.text, query.bind_parameters(values))
                    )
                )
            except exceptions.Neo4jError as error:
                # The driver treats this as transient, and would retry it for RETRY_SECONDS.
                if re.search("OutOfMemory|MemoryLimit", error.code):
                    raise TransactionMemoryError(
                        "Neo4j has too little memory for this write: give it a larger heap."
                    ) from error
                if error.code.endswith("DeadlockDetected") and not retry_deadlocks:
                    raise ConflictError(
                        "Other writers keep the same nodes locked: try later."
                    ) from error
                raise

        with self._open_session(neo4j.WRITE_ACCESS) as session:
            return session.execute_write(run_attempt)

    def try_write(self, query: Query) -> None:
        """Run `query`, and roll it back."""
        with self._open_session(neo4j.WRITE_ACCESS) as session, session.begin_transaction() as tx:
            tx.run(query.text).consume()
            tx.rollback()

    def execute_cypher(self, cypher: str, parameters: Parameters, *, write: bool) -> QueryResult:
        """Run one statement, without retries. Unless `write` is set, the server refuses a write."""
        with self._open_session(neo4j.WRITE_ACCESS if write else neo4j.READ_ACCESS) as session:
            return _collect_result(session.run(cypher, dict(parameters)))

    def _retry_read[T](self, work: Callable[[neo4j.Session | neo4j.ManagedTransaction], T]) -> T:
        """Repeat a read during which a node is deleted or, on a routed URI, a member is lost."""

        def run_attempt() -> T:
            with self._open_session(neo4j.READ_ACCESS) as session:
                # A direct URI has no other member to try, so it fails at once.
                is_routed = self.address.uri.startswith("neo4j")
                return session.execute_read(work) if is_routed else work(session)

        for _ in range(MAX_READ_ATTEMPTS - 1):
            with suppress(ConflictError):
                return run_attempt()
        return run_attempt()

    def _check_server_version(self) -> None:
        query = self.schema.load_query("schema/server_version")
        try:
            version = self.execute_cypher(query.text, {}, write=False).rows[0]["version"]
        except ValueError as error:  # The driver raises this for a host name that does not resolve.
            raise StoreError(self._describe_unreachable()) from error
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < MIN_SERVER_VERSION:
            raise StoreError(f"The server is Neo4j {version}: {UPGRADE_ADVICE}.")

    @contextmanager
    def _open_session(self, access_mode: str) -> Iterator[neo4j.Session]:
        try:
            with self._driver.session(
                database=self.address.database,
                default_access_mode=access_mode,
                fetch_size=10_000,
                # On a cluster, a read then waits for this gateway's earlier writes.
                bookmark_manager=self._driver.execute_query_bookmark_manager,
            ) as session:
                yield session
        except (exceptions.ServiceUnavailable, exceptions.SessionExpired) as error:
            raise StoreError(self._describe_unreachable()) from error
        except exceptions.ConfigurationError as error:
            # Before Neo4j 5.7 the driver rejects its own options, so the version cannot be queried.
            raise StoreError(f"The server is an old Neo4j, or none: {UPGRADE_ADVICE}.") from error
        except exceptions.Neo4jError as error:
            if (
                "EntityNotFound" in error.code + error.message
            ):  # A procedure puts it in the message.
                raise ConflictError(
                    "Part of the graph was deleted meanwhile: run this again."
                ) from error
            raise StoreError(self._describe_error(error)) from error
        except exceptions.DriverError as error:
            raise StoreError(f"Neo4j at {self.address.uri} failed: {error}.") from error

    def _describe_unreachable(self) -> str:
        certificate = " with a trusted certificate" * ("+s://" in self.address.uri)
        return (
            f"Neo4j cannot be reached at {self.address.uri}: "
            f"check that it is running there{certificate}, then run this again."
        )

    def _describe_error(self, error: exceptions.Neo4jError) -> str:
        code = error.code.rpartition(".")[2]
        if isinstance(error, exceptions.AuthError) or code == "AuthenticationRateLimit":
            return (
                f"Neo4j at {self.address.uri} refused the password of {self.address.username}: "
                "check NEO4J_USERNAME and NEO4J_PASSWORD."
            )
        if code == "DatabaseNotFound":
            return f"The server has no database {self.address.database!r}: check NEO4J_DATABASE."
        if code == "AccessMode":
            return "This query writes to the graph: pass --write to allow that."
        return f"Neo4j refused the query: {error.message.partition('\n')[0].rstrip('.')}."


def _collect_result(result: neo4j.Result) -> QueryResult:
    columns = list(result.keys())
    rows = [dict(zip(columns, record, strict=True)) for record in result]
    return QueryResult(columns, rows, result.consume().counters)
