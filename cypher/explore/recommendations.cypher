// DIEN's published top items for a user, and the past items that got its attention for each.
// With `eligible`, only items whose property of that name is true now.
// Example: :param user => "shopper-1"
// Default: :param top => 10
// Default: :param eligible => ""
// Default: :param model => "dien"
// Columns: item_id, title, rank, score, because, attention
CYPHER 5
MATCH (run:WalkloreRun {model: $model}), (user:`User` {`userId`: $user})
WHERE user.`optOut` IS NULL OR toBooleanOrNull(user.`optOut`) = false
WITH user, run.runId AS live
CALL (user, live) {
  MATCH (user)-[pick:`DIEN_RECOMMENDS` {runId: live}]->(item:`Item`)
  RETURN pick, item AS node, item.`itemId` AS item_id, item.`title` AS title
  UNION ALL
  MATCH (user)-[pick:`DIEN_RECOMMENDS_POI` {runId: live}]->(poi:`POI`)
  RETURN pick, poi AS node, poi.`poiId` AS item_id, null AS title
}
WITH * WHERE $eligible = "" OR toBooleanOrNull(node[nullIf($eligible, "")])
RETURN item_id, title, pick.rank AS rank, pick.score AS score,
       pick.because AS because, pick.attention AS attention
ORDER BY rank
LIMIT $top
