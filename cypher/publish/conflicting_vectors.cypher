// Whether a node has our property without the id of a run beside it, or before we claimed it.
// Example: :param claimed => false
// Columns: found
CYPHER 5
MATCH (node:`Node`)
WHERE (node.`run` IS NULL AND node.`vector` IS NOT NULL) OR (NOT $claimed AND node.`run` IS NOT NULL)
RETURN true AS found
LIMIT 1
