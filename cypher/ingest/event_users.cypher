// Create the users of some events, lock them until the transaction ends, and count their events.
// Example: :param users => ["u1"]
// Columns: stored
CYPHER 5
UNWIND $users AS key
MERGE (user:`User` {`userId`: key})
ON MATCH SET user.`userId` = key
RETURN sum(COUNT { (user)-[:`EVENT`]->() }) AS stored
