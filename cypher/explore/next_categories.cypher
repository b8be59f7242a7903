// Where a user is likeliest to check in next, as published.
// Example: :param user => "visitor-1"
// Default: :param top => 5
// Default: :param model => "structrl"
// Columns: category, rank, score
CYPHER 5
MATCH (run:WalkloreRun {model: $model})
WITH run.runId AS live
MATCH (user:`User` {`userId`: $user})-[guess:`STRUCTRL_NEXT` {runId: live}]->(category:`Category`)
WHERE user.`optOut` IS NULL OR toBooleanOrNull(user.`optOut`) = false
RETURN category.`name` AS category, guess.rank AS rank, guess.score AS score
ORDER BY rank
LIMIT $top
