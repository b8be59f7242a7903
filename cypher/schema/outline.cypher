// Which labels each relationship type may join, by the server's counts. Some pairs never occur.
// Columns: nodes, relationships
CYPHER 5
CALL db.schema.visualization() YIELD nodes, relationships
RETURN nodes, relationships
