// Each user's walk through their transition graph: check-ins in order, up to a cutoff, without
// exact repeats. Times are seconds in UTC, and offsets give the local time.
// Default: :param before => null
// Default: :param users => null
// Default: :param since => null
// Columns: user, categories, pois, times, offsets
CYPHER 5
MATCH (user:`User`)
WHERE ($users IS NULL OR toString(user.`userId`) IN $users)
  AND (user.`optOut` IS NULL OR toBooleanOrNull(user.`optOut`) = false)
CALL (user) {
  MATCH (user)-[visit:`CHECKED_IN`]->(poi:`POI`)-[:`IN_CATEGORY`]->(category:`Category`)
  WITH visit.`time` AS at, poi, category
  WHERE at IS NOT NULL AND coalesce(at < datetime($before), true)
    AND coalesce(at >= datetime($since), true)
  WITH at.epochMillis / 1000.0 AS time, coalesce(toString(poi.`poiId`), "") AS poi,
       min(category.`name`) AS category, min(at.offsetSeconds) AS offset
  WHERE category IS NOT NULL
  WITH * ORDER BY time, poi
  RETURN collect(category) AS categories, collect(poi) AS pois,
         collect(time) AS times, collect(offset) AS offsets
}
WITH * WHERE categories <> []
RETURN user.`userId` AS user, categories, pois, times, offsets
