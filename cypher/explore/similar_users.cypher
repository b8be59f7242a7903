// The users most like one user, by a model's vectors: structrl, dien, derek or a named one.
// Example: :param user => "visitor-1"
// Default: :param model => "structrl"
// Default: :param top => 10
// Columns: user_id, score
CYPHER 5
MATCH (run:WalkloreRun {model: $model}), (user:`User` {`userId`: $user})
WITH user, run.property AS property
WITH user, property + "User" AS index, user[property] AS vector, property + "Run" AS mark
WHERE vector IS NOT NULL
  AND (user.`optOut` IS NULL OR toBooleanOrNull(user.`optOut`) = false)
WITH *, COUNT { (:`User`) } AS nodes
CALL db.index.vector.queryNodes(index, $top + CASE WHEN nodes <= 20000 THEN nodes ELSE 1000 END, vector)
YIELD node, score
WITH * LIMIT $top + 1000
MATCH (node:`User`)
WHERE node[mark] = user[mark] AND node <> user
  AND (node.`optOut` IS NULL OR toBooleanOrNull(node.`optOut`) = false)
RETURN node.`userId` AS user_id, score
ORDER BY score DESC, user_id
LIMIT $top
