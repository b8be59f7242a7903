"""The Neo4j Community server that walklore runs itself."""
