// Each user's events in order, up to a cutoff. Order is in milliseconds, or else is the position.
// An hour or a click of -1 is unknown.
// Default: :param before => null
// Default: :param users => null
// Default: :param since => null
// Columns: user, items, order, hours, actions, clicked
CYPHER 5
MATCH (user:`User`)
WHERE ($users IS NULL OR toString(user.`userId`) IN $users)
  AND (user.`optOut` IS NULL OR toBooleanOrNull(user.`optOut`) = false)
CALL (user) {
  MATCH (user)-[event:`INTERACTED`]->(item:`Item`)
  WITH event, item.`itemId` AS item, event.`time` AS time
  WHERE item IS NOT NULL AND coalesce(time < datetime($before), true)
    AND coalesce(time >= datetime($since), true)
  WITH event, item, time, coalesce(time.epochMillis, toIntegerOrNull(event.`position`), 0) AS order
  ORDER BY order, item
  RETURN collect(item) AS items, collect(order) AS order,
         collect(coalesce(time.hour, -1)) AS hours,
         collect(coalesce(toString(event.`action`), "")) AS actions,
         collect(coalesce(toInteger(toBooleanOrNull(event.`clicked`)), -1)) AS clicked
}
WITH * WHERE items <> []
RETURN user.`userId` AS user, items, order, hours, actions, clicked
