// The listed properties of every user, as text; a missing one is empty.
// Example: :param properties => ["plan"]
// Default: :param users => null
// Columns: user, values
CYPHER 5
MATCH (user:`User`)
WHERE $properties <> [] AND ($users IS NULL OR toString(user.`userId`) IN $users)
  AND (user.`optOut` IS NULL OR toBooleanOrNull(user.`optOut`) = false)
RETURN user.`userId` AS user, [name IN $properties | coalesce(toStringOrNull(user[name]), "")] AS values
