// The labels of this graph and the relationship types between them, for Browser to draw.
// Columns: nodes, relationships
CYPHER 5
CALL db.schema.visualization() YIELD nodes, relationships
RETURN nodes, relationships
