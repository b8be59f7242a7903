// Wait for new indexes to be populated.
CYPHER 5
CALL db.awaitIndexes(3600)
