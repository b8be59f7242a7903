// A few nodes that have a property or, if none is named, a relationship of some types.
// Example: :param property => "camelEmbeddingRun"
// Example: :param types => ["WROTE"]
// Columns: key
CYPHER 5
MATCH (node:`Node`)
WHERE (node.`optOut` IS NULL OR toBooleanOrNull(node.`optOut`) = false)
  AND CASE WHEN $property IS NULL THEN EXISTS { (node)-[link]-() WHERE type(link) IN $types }
      ELSE node[$property] IS NOT NULL END
  AND NOT toString(node.`key`) CONTAINS "\\"
RETURN node.`key` AS key
LIMIT 3
