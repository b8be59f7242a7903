// The keys of one label's nodes.
// Columns: node
CYPHER 5
MATCH (node:`Node`)
WHERE node.`optOut` IS NULL OR toBooleanOrNull(node.`optOut`) = false
RETURN node.`key` AS node
