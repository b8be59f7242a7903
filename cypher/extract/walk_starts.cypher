// The given nodes that exist and have not opted out.
// Example: :param keys => ["a1"]
// Columns: keys
CYPHER 5
MATCH (node:`Node`)
WHERE node.`key` IN $keys AND (node.`optOut` IS NULL OR toBooleanOrNull(node.`optOut`) = false)
RETURN collect(node.`key`) AS keys
