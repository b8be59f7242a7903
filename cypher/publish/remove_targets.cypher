// Delete walklore's own target nodes that no relationship points to.
CYPHER 5
MATCH (target:`Target`)
WHERE NOT EXISTS { (target)--() }
DELETE target
