// The node properties that can be looked up by an index, and whether a constraint makes them unique.
// Columns: label, property, unique
CYPHER 5
SHOW RANGE INDEXES YIELD entityType, labelsOrTypes, properties, owningConstraint, state
WHERE entityType = "NODE" AND size(properties) = 1 AND state = "ONLINE"
RETURN labelsOrTypes[0] AS label, properties[0] AS property, owningConstraint IS NOT NULL AS unique
ORDER BY label, unique DESC, property
