// The users among $users who have opted out.
// Example: :param users => ["u1"]
// Columns: user
CYPHER 5
MATCH (user:`User`)
WHERE user.`optOut` IS NOT NULL AND coalesce(toBooleanOrNull(user.`optOut`), true)
  AND toString(user.`userId`) IN $users
RETURN user.`userId` AS user
