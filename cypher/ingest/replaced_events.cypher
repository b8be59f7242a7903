// Delete events that a corrected row, or a later rating, replaces.
// Example: :param user => ["u1"]
// Example: :param target => ["i1"]
// Example: :param event_id => ["e1"]
CYPHER 5
UNWIND range(0, size($user) - 1) AS row
MATCH (:`User` {`userId`: $user[row]})-[event:`EVENT`]->(:`Target` {`key`: $target[row]})
WHERE coalesce(event.`eventId`, "") = $event_id[row]
DELETE event
