// Delete events whose id a later row gave to another user.
// Example: :param event_id => ["e1"]
// Example: :param user => ["u1"]
CYPHER 5
UNWIND range(0, size($event_id) - 1) AS row
MATCH (user:`User`)-[event:`EVENT` {`eventId`: $event_id[row]}]->()
USING INDEX event:`EVENT`(`eventId`)
WHERE user.`userId` <> $user[row]
DELETE event
