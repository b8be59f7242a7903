// Remove vectors from nodes. An element id that was reused meanwhile finds a node without one.
// Example: :param ids => ["4:5f0c:1"]
CYPHER 5
UNWIND $ids AS id
MATCH (node:`Node`)
WHERE elementId(node) = id AND node.`run` IS NOT NULL
REMOVE node.`vector`, node.`run`
