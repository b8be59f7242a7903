// Write vectors to the nodes that still exist and have not opted out. No node is created, and one
// that has this vector of this run already is not written again.
// Example: :param keys => ["a1"]
// Example: :param vectors => [[0.6, 0.8]]
// Example: :param run => "camel-20270102-030000-5f0c"
// Example: :param property => "camelEmbedding"
// Columns: found, changed
CYPHER 5
UNWIND range(0, size($keys) - 1) AS row
MATCH (node:`Node` {`key`: $keys[row]})
WHERE node.`optOut` IS NULL OR toBooleanOrNull(node.`optOut`) = false
WITH node, row, CASE WHEN node.`run` = $run
  THEN coalesce(vector.similarity.euclidean(node.`vector`, $vectors[row]) < 1, true) ELSE true END AS differs
CALL (node, row, differs) {
  WITH * WHERE differs
  SET node.`run` = $run
  WITH node, row
  CALL db.create.setNodeVectorProperty(node, $property, $vectors[row])
}
RETURN count(*) AS found, sum(toInteger(differs)) AS changed
