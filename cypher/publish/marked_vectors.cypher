// The nodes whose vector is from another run or that have opted out, and with $all the rest too.
// Example: :param keep => "camel-20270102-030000-5f0c"
// Example: :param all => false
// Columns: ids, key, stale
CYPHER 5
MATCH (node:`Node`)
WHERE node.`run` IS NOT NULL
WITH node, node.`run` <> $keep
  OR node.`optOut` IS NOT NULL AND coalesce(toBooleanOrNull(node.`optOut`), true) AS stale
WHERE stale OR $all
RETURN [elementId(node)] AS ids, node.`key` AS key, stale
