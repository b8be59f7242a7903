// Scored relationships of another run or with an end that opted out, and with $all the rest too.
// Example: :param keep => "camel-20270102-030000-5f0c"
// Example: :param all => false
// Columns: ids, key, stale
CYPHER 5
MATCH (source:`Source`)
CALL (source) {
  MATCH (source)-[link:`LINK`]->(target:`Target`)
  WHERE link.runId IS NOT NULL
  WITH link, link.runId <> $keep
    OR source.`optOut` IS NOT NULL AND coalesce(toBooleanOrNull(source.`optOut`), true)
    OR target.`optOut` IS NOT NULL AND coalesce(toBooleanOrNull(target.`optOut`), true) AS stale
  WHERE stale OR $all
  RETURN stale, collect(elementId(link)) AS ids
}
RETURN ids, source.`key` AS key, stale
