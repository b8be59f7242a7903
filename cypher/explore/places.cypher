// A user's latest check-ins with their places and categories, for Browser to draw.
// Example: :param user => "visitor-1"
// Default: :param top => 100
// Columns: path
CYPHER 5
MATCH path = (:`User` {`userId`: $user})-[visit:`CHECKED_IN`]->(:`POI`)-[:`IN_CATEGORY`]->(:`Category`)
RETURN path
ORDER BY visit.`time` DESC
LIMIT $top
