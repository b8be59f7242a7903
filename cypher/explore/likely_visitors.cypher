// The users likeliest to visit a category in the long run, among those who have it in their top.
// Example: :param category => "Gym"
// Default: :param top => 10
// Default: :param model => "structrl"
// Columns: user_id, score
CYPHER 5
MATCH (run:WalkloreRun {model: $model})
WITH run.runId AS live
MATCH (user:`User`)-[guess:`STRUCTRL_LIKELY` {runId: live}]->(:`Category` {`name`: $category})
WHERE user.`optOut` IS NULL OR toBooleanOrNull(user.`optOut`) = false
RETURN user.`userId` AS user_id, guess.score AS score
ORDER BY score DESC, user_id
LIMIT $top
