// Each user's row of ratings. An interaction counts as a rating of 1; `auto` takes interactions
// only in a graph that has no ratings.
// Default: :param source => "auto"
// Default: :param users => null
// Default: :param since => null
// Columns: user, source, items, ratings
CYPHER 5
WITH CASE WHEN $source <> "auto" THEN $source
          WHEN EXISTS { ()-[:`RATED`]->() } THEN "ratings" ELSE "interactions" END AS source
MATCH (user:`User`)
WHERE ($users IS NULL OR toString(user.`userId`) IN $users)
  AND (user.`optOut` IS NULL OR toBooleanOrNull(user.`optOut`) = false)
CALL (user, source) {
  CALL (user, source) {
    WITH * WHERE source = "ratings"
    MATCH (user)-[rated:`RATED`]->(item:`Item`)
    WHERE $since IS NULL OR coalesce(rated.`time` >= datetime($since), true)
    RETURN item.`itemId` AS item, toFloatOrNull(rated.`rating`) AS rating
    UNION ALL
    WITH * WHERE source = "interactions"
    MATCH (user)-[event:`INTERACTED`]->(item:`Item`)
    WHERE coalesce(toBooleanOrNull(event.`clicked`), true)
      AND ($since IS NULL OR coalesce(event.`time` >= datetime($since), true))
    RETURN item.`itemId` AS item, 1.0 AS rating
  }
  WITH item, avg(rating) AS rating
  WHERE item IS NOT NULL AND rating IS NOT NULL
  RETURN collect(item) AS items, collect(rating) AS ratings
}
WITH * WHERE items <> []
RETURN user.`userId` AS user, source, items, ratings
