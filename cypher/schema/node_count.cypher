// The number of nodes with one label, from the count store.
// Columns: count
CYPHER 5
MATCH (node:`Node`)
RETURN count(node) AS count
