// Users' declared values, as text: of the listed attributes, or of those that `ingest users` loaded.
// Default: :param attributes => []
// Default: :param users => null
// Columns: user, names, values
CYPHER 5
WITH CASE WHEN $attributes <> [] THEN $attributes
     ELSE COLLECT { MATCH (known:WalkloreAttribute) RETURN DISTINCT known.name AS name ORDER BY name } END AS requested
WHERE requested <> []
MATCH (user:`User`)
WHERE ($users IS NULL OR toString(user.`userId`) IN $users)
  AND (user.`optOut` IS NULL OR toBooleanOrNull(user.`optOut`) = false)
WITH user, [name IN requested WHERE toStringOrNull(user[name]) IS NOT NULL] AS names
RETURN user.`userId` AS user, names, [name IN names | toString(user[name])] AS values
