// The key of any one node of a label, which shows the type of all.
// Columns: key
CYPHER 5
MATCH (node:`Node`)
WHERE node.`key` IS NOT NULL
RETURN node.`key` AS key
LIMIT 1
