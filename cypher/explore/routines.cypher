// A user's cycles of two or three categories, and how often they made each cycle's rarest move.
// Example: :param user => "visitor-1"
// Default: :param before => ""
// Default: :param top => 10
// Columns: circle, times
CYPHER 5
MATCH (:`User` {`userId`: $user})-[visit:`CHECKED_IN`]->(poi:`POI`)-[:`IN_CATEGORY`]->(category:`Category`)
WHERE $before = "" OR visit.`time` < datetime(nullIf($before, ""))
WITH visit.`time`.epochMillis AS time, poi.`poiId` AS poi, min(category.`name`) AS name
ORDER BY time, poi
WITH collect(name) AS walk
UNWIND range(1, size(walk) - 1) AS step
WITH walk[step - 1] AS source, walk[step] AS target, count(*) AS moves
WHERE source <> target
WITH collect({source: source, target: target, moves: moves}) AS edges
// Each cycle is found once, from its first category by name.
UNWIND [edge IN edges WHERE edge.source < edge.target] AS first
WITH first, edges, [edge IN edges WHERE edge.target = first.source] AS homeward
UNWIND [edge IN edges WHERE edge.source = first.target AND edge.target >= first.source] AS second
UNWIND CASE WHEN second.target = first.source THEN [[first, second]]
       ELSE [third IN homeward WHERE third.source = second.target | [first, second, third]] END AS circle
RETURN [edge IN circle | edge.source] AS circle,
       reduce(least = first.moves, edge IN circle | CASE WHEN edge.moves < least THEN edge.moves ELSE least END) AS times
ORDER BY times DESC, circle
LIMIT $top
