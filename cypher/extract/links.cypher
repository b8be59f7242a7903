// For each node of one label, the nodes of another that one relationship type leads to.
// Default: :param since => null
// Columns: source, targets
CYPHER 5
MATCH (source:`Source`)
WHERE source.`optOut` IS NULL OR toBooleanOrNull(source.`optOut`) = false
WITH source, COLLECT {
  MATCH (source)-[link:`LINK`]->(target:`Target`)
  WHERE (target.`optOut` IS NULL OR toBooleanOrNull(target.`optOut`) = false)
    AND CASE WHEN $since IS NULL THEN true ELSE coalesce(link.`time` >= datetime($since), true) END
  RETURN DISTINCT target.`key` AS key ORDER BY key
} AS targets
WHERE targets <> []
RETURN source.`key` AS source, targets
