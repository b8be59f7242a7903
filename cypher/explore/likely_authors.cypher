// The authors most likely to have written a stored paper, by the published vectors.
// The index is approximate, so it is asked for more than is returned, and a small one for all.
// Example: :param paper => "paper-500"
// Default: :param top => 10
// Default: :param model => "camel"
// Columns: author_id, name, score
CYPHER 5
MATCH (run:WalkloreRun {model: $model}), (paper:`Paper` {`paperId`: $paper})
WITH paper, run.property AS property
WITH paper, property + "Author" AS index, paper[property] AS vector, property + "Run" AS mark
WHERE vector IS NOT NULL
WITH *, COUNT { (:`Author`) } AS nodes
CALL db.index.vector.queryNodes(index, $top + CASE WHEN nodes <= 20000 THEN nodes ELSE 1000 END, vector)
YIELD node, score
WITH * LIMIT $top + 1000
MATCH (node:`Author`)
WHERE node[mark] = paper[mark]
  AND (node.`optOut` IS NULL OR toBooleanOrNull(node.`optOut`) = false)
RETURN node.`authorId` AS author_id, node.`name` AS name, score
ORDER BY score DESC, author_id
LIMIT $top
