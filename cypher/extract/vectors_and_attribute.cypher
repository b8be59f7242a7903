// Users' published vectors of one model, beside one declared attribute.
// Example: :param model => "dien"
// Example: :param attribute => "plan"
// Columns: user, vector, value
CYPHER 5
MATCH (run:WalkloreRun {model: $model})
WITH run.property AS property
MATCH (user:`User`)
WHERE user[property] IS NOT NULL AND toStringOrNull(user[$attribute]) IS NOT NULL
  AND (user.`optOut` IS NULL OR toBooleanOrNull(user.`optOut`) = false)
RETURN user.`userId` AS user, user[property] AS vector, toString(user[$attribute]) AS value
