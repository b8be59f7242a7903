// A user's transition graph up to a cutoff: how often they moved from one category to another.
// Example: :param user => "visitor-1"
// Default: :param before => ""
// Columns: source, target, moves
CYPHER 5
MATCH (:`User` {`userId`: $user})-[visit:`CHECKED_IN`]->(poi:`POI`)-[:`IN_CATEGORY`]->(category:`Category`)
WHERE $before = "" OR visit.`time` < datetime(nullIf($before, ""))
WITH visit.`time`.epochMillis AS time, poi.`poiId` AS poi, min(category.`name`) AS name
ORDER BY time, poi
WITH collect(name) AS walk
UNWIND range(1, size(walk) - 1) AS step
RETURN walk[step - 1] AS source, walk[step] AS target, count(*) AS moves
ORDER BY moves DESC, source, target
