// Whether a relationship has our type without the id of a run, or before we claimed it.
// Example: :param claimed => false
// Columns: found
CYPHER 5
MATCH ()-[link:`LINK`]->()
WHERE NOT $claimed OR link.runId IS NULL
RETURN true AS found
LIMIT 1
