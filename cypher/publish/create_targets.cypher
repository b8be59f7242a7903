// Create the nodes of walklore's own that scored relationships point to.
// Example: :param targets => ["plan = free"]
CYPHER 5
UNWIND $targets AS key
MERGE (:`Target` {`key`: key})
