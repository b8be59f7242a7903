// DEREK's published guesses at what a user has not declared.
// Example: :param user => "rater-4"
// Default: :param model => "derek"
// Columns: attribute, guess, probability
CYPHER 5
MATCH (run:WalkloreRun {model: $model})
WITH run.runId AS live
MATCH (user:`User` {`userId`: $user})-[guess:`DEREK_GUESS` {runId: live}]->()
WHERE user[guess.attribute] IS NULL
  AND (user.`optOut` IS NULL OR toBooleanOrNull(user.`optOut`) = false)
RETURN guess.attribute AS attribute, guess.value AS guess, guess.probability AS probability
ORDER BY attribute
