"""Learn from the behaviour in a Neo4j graph, and write embeddings and predictions back into it."""

from walklore.errors import WalkloreError
from walklore.threads import limit_thread_spinning

# Lazy, so that `walklore --help` imports neither pandas nor the driver.
lazy from walklore.client import Walklore
lazy from walklore.demo_runner import demo
lazy from walklore.runs import HeldBack, Run

__all__ = ["HeldBack", "Run", "Walklore", "WalkloreError", "demo"]

limit_thread_spinning()
