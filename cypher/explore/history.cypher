// A user's latest interactions, ratings and check-ins, newest first.
// Example: :param user => "shopper-1"
// Default: :param top => 20
// Columns: time, position, event, item_id, title
CYPHER 5
MATCH (user:`User` {`userId`: $user})
CALL (user) {
  MATCH (user)-[acted:`INTERACTED`]->(item:`Item`)
  WHERE coalesce(toBooleanOrNull(acted.`clicked`), true)
  RETURN acted.`time` AS time, acted.`position` AS position,
         coalesce(acted.`action`, "interacted") AS event, item.`itemId` AS item_id, item.`title` AS title
  UNION ALL
  MATCH (user)-[rated:`RATED`]->(item:`Item`)
  RETURN rated.`time` AS time, null AS position,
         "rated " + toString(rated.`rating`) AS event, item.`itemId` AS item_id, item.`title` AS title
  UNION ALL
  MATCH (user)-[visit:`CHECKED_IN`]->(poi:`POI`)
  RETURN visit.`time` AS time, null AS position,
         "checked in" AS event, poi.`poiId` AS item_id, null AS title
}
RETURN time, position, event, item_id, title
ORDER BY coalesce(time.epochMillis, position) DESC, item_id
LIMIT $top
