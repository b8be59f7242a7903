// Who rated or interacted with an item, by one attribute: declared and guessed, counted apart.
// Example: :param item => "product-1"
// Example: :param attribute => "plan"
// Default: :param model => "derek"
// Columns: value, declared, guessed
CYPHER 5
OPTIONAL MATCH (run:WalkloreRun {model: $model})
WITH run.runId AS live
MATCH (:`Item` {`itemId`: $item})-[event:`INTERACTED`|`RATED`]-(user:`User`)
WHERE coalesce(toBooleanOrNull(event.`clicked`), true)
  AND (user.`optOut` IS NULL OR toBooleanOrNull(user.`optOut`) = false)
WITH DISTINCT user, live
WITH toStringOrNull(user[$attribute]) AS stated, head(COLLECT {
  MATCH (user)-[guess:`DEREK_GUESS` {runId: live, attribute: $attribute}]->() RETURN guess.value
}) AS guess
WITH * WHERE coalesce(stated, guess) IS NOT NULL
RETURN coalesce(stated, guess) AS value, count(stated) AS declared,
       count(CASE WHEN stated IS NULL THEN guess END) AS guessed
ORDER BY declared + guessed DESC, value
