// Create events from columns. Each node is looked up once, and rows refer to it by number.
// Example: :param users => ["u1"]
// Example: :param targets => ["i1"]
// Example: :param user => [0]
// Example: :param target => [0]
// Example: :param time => [1700000000000000]
// Example: :param zone => ["+01:00"]
// Example: :param position => null
// Example: :param action => ["view"]
// Example: :param clicked => null
// Example: :param rating => null
// Example: :param event_id => null
CYPHER 5
WITH COLLECT { UNWIND $users AS key OPTIONAL MATCH (user:`User` {`userId`: key}) RETURN user } AS users,
     COLLECT { UNWIND $targets AS key OPTIONAL MATCH (target:`Target` {`key`: key}) RETURN target } AS targets
UNWIND range(0, size($user) - 1) AS row
WITH row, users[$user[row]] AS user, targets[$target[row]] AS target,
     CASE WHEN $time[row] IS NOT NULL
       THEN datetime.fromepoch($time[row] / 1000000, $time[row] % 1000000 * 1000) END AS utc
CREATE (user)-[:`EVENT` {
  `time`: CASE WHEN $zone IS NULL OR utc IS NULL THEN utc
          ELSE datetime({datetime: utc, timezone: $zone[row]}) END,
  `position`: $position[row],
  `action`: $action[row],
  `clicked`: toBoolean($clicked[row]),
  `rating`: $rating[row],
  `eventId`: $event_id[row]
}]->(target)
