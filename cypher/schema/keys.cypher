// Count a label's nodes, and their present and distinct keys.
// Example: :param unique => false
// Columns: nodes, keyed, different, types
CYPHER 5
MATCH (node:`Node`)
WITH node.`key` AS key
RETURN count(*) AS nodes, count(key) AS keyed, count(DISTINCT CASE WHEN NOT $unique THEN key END) AS different,
       collect(DISTINCT CASE WHEN key IS NOT NULL THEN split(valueType(key), " NOT")[0] END) AS types
