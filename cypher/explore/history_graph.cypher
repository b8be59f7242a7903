// A user's latest items beside DIEN's recommendations, for Browser to draw.
// Example: :param user => "shopper-1"
// Default: :param top => 8
// Default: :param model => "dien"
// Columns: path
CYPHER 5
MATCH (run:WalkloreRun {model: $model}), (user:`User` {`userId`: $user})
WHERE user.`optOut` IS NULL OR toBooleanOrNull(user.`optOut`) = false
WITH user, run.runId AS live
CALL (user, live) {
  MATCH path = (user)-[pick:`DIEN_RECOMMENDS` {runId: live}]->(:`Item`)
  RETURN path ORDER BY pick.rank LIMIT $top
  UNION ALL
  MATCH path = (user)-[acted:`INTERACTED`]->(:`Item`)
  RETURN path ORDER BY coalesce(acted.`time`.epochMillis, acted.`position`) DESC LIMIT $top
  UNION ALL
  MATCH path = (user)-[rated:`RATED`]->(:`Item`)
  RETURN path ORDER BY rated.`time` DESC LIMIT $top
}
RETURN path
