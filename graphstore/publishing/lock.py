"""The lock that all writers of one model share: a lease on the run node."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from graphstore import Progress, StoreError
from graphstore.gateway import ConflictError, Gateway, Parameters, QueryResult, QueryRunner
from graphstore.queries import Query

LEASE_SECONDS = 30
ACQUIRE_TIMEOUT_SECONDS = 600


class PublicationLock:
    def __init__(self, gateway: Gateway, model: str, progress: Progress) -> None:
        self._gateway = gateway
        self._progress = progress
        self._renewal_time = 0.0
        self._values = {"model": model, "holder": uuid.uuid4().hex, "lease": LEASE_SECONDS}
        self._renewal_query = gateway.schema.load_query("publish/renew_lock")

    @contextmanager
    def hold_lease(self) -> Iterator[None]:
        gateway = self._gateway
        deadline = time.monotonic() + ACQUIRE_TIMEOUT_SECONDS
        while not self._acquire_lease():
            if time.monotonic() > deadline:
                raise StoreError("Another publisher is still at work: run this again after it.")
            self._progress("Waiting for another publisher", 0, None)
            time.sleep(0.5)
        try:
            yield
        finally:
            with suppress(StoreError):  # If the server is unreachable, the lease expires.
                release = gateway.schema.load_query("publish/release_lock")
                gateway.execute_cypher(
                    release.text, release.bind_parameters(self._values), write=True
                )
                if not gateway.read_rows(gateway.schema.load_query("publish/count_runs"))[0][
                    "runs"
                ]:
                    gateway.write_queries([gateway.schema.load_query("schema/drop_unique_run")])

    def renew_lease(self) -> None:
        """Renew the lease if a tenth of it has passed, so that frequent calls are cheap."""
        if time.monotonic() - self._renewal_time > LEASE_SECONDS / 10:
            self.write_queries([])

    def write_queries(
        self,
        queries: list[Query],
        values: Parameters | None = None,
        *,
        retry_deadlocks: bool = True,
    ) -> list[QueryResult]:
        """Run one transaction that renews the lease, and commits nothing if the lease was lost."""
        values = {**self._values, **(values or {})}

        def run_queries(run: QueryRunner) -> list[QueryResult]:
            results = [run(query, values) for query in queries]
            # The renewal is last, since it locks the run node until the commit and batches overlap.
            if not run(self._renewal_query, values).rows:
                raise StoreError(
                    "Another publisher took over while this one was stalled: run this again."
                )
            return results

        self._renewal_time = time.monotonic()
        return self._gateway.run_transaction(run_queries, retry_deadlocks=retry_deadlocks)

    def _acquire_lease(self) -> bool:
        """The constraint is created on each attempt, because the last holder drops it."""
        self._gateway.write_queries([self._gateway.schema.load_query("schema/unique_run")])
        with suppress(ConflictError):
            query = self._gateway.schema.load_query("publish/acquire_lock")
            return bool(self._gateway.write_queries([query], self._values)[0].rows)
        return False
