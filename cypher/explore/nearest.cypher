// The nodes nearest to one node by any model's vectors, with filters that never shorten the list.
// `walklore query` puts `label` and `among` instead of Paper and Author. `eligible` names a
// property that must be true, and `unlinked` leaves out the nodes that it is already joined to.
// Example: :param id => "paper-500"
// Example: :param label => "Paper"
// Default: :param among => ""
// Example: :param among => "Author"
// Default: :param eligible => ""
// Default: :param unlinked => false
// Default: :param top => 10
// Default: :param model => "metapath2vec"
// Columns: id, score
CYPHER 5
MATCH (run:WalkloreRun {model: $model}), (start:`Paper` {`paperId`: $id})
WITH start, run.property AS property
WITH start, property, start[property] AS vector, property + "Run" AS mark
WHERE vector IS NOT NULL
  AND (start.`optOut` IS NULL OR toBooleanOrNull(start.`optOut`) = false)
// The index is tried first. Only if the filters leave too little is every node compared.
UNWIND [false, true] AS exact
CALL (start, property, vector, mark, exact) {
  CALL (property, vector, exact) {
    WITH * WHERE NOT exact
    WITH *, property + coalesce(nullIf($among, ""), $label) AS index, COUNT { (:`Author`) } AS nodes
    CALL db.index.vector.queryNodes(index, 2 * $top + CASE WHEN nodes <= 20000 THEN nodes ELSE 1000 END, vector)
    YIELD node
    RETURN node LIMIT 2 * $top + 1000
    UNION ALL
    WITH * WHERE exact
    MATCH (node:`Author`)
    RETURN node
  }
  WITH node
  WHERE ($eligible = "" OR toBooleanOrNull(node[nullIf($eligible, "")])) AND node <> start
    AND node[mark] = start[mark] AND (node.`optOut` IS NULL OR toBooleanOrNull(node.`optOut`) = false)
    AND (NOT $unlinked OR NOT EXISTS { (start)-[link]-(node) WHERE link.runId IS NULL })
  WITH node.`authorId` AS id, vector.similarity.cosine(node[property], vector) AS score
  ORDER BY score DESC, id
  LIMIT 2 * $top
  RETURN collect({id: id, score: score}) AS found
}
WITH * WHERE exact OR size(found) = 2 * $top
WITH found LIMIT 1
UNWIND found[..$top] AS hit
RETURN hit.id AS id, hit.score AS score
