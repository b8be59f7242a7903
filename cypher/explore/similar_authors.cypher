// The authors who write most like one author.
// Example: :param author => "author-1"
// Default: :param top => 10
// Default: :param model => "camel"
// Columns: author_id, name, score
CYPHER 5
MATCH (run:WalkloreRun {model: $model}), (author:`Author` {`authorId`: $author})
WITH author, run.property AS property
WITH author, property + "Author" AS index, author[property] AS vector, property + "Run" AS mark
WHERE vector IS NOT NULL
  AND (author.`optOut` IS NULL OR toBooleanOrNull(author.`optOut`) = false)
WITH *, COUNT { (:`Author`) } AS nodes
CALL db.index.vector.queryNodes(index, $top + CASE WHEN nodes <= 20000 THEN nodes ELSE 1000 END, vector)
YIELD node, score
WITH * LIMIT $top + 1000
MATCH (node:`Author`)
WHERE node[mark] = author[mark] AND node <> author
  AND (node.`optOut` IS NULL OR toBooleanOrNull(node.`optOut`) = false)
RETURN node.`authorId` AS author_id, node.`name` AS name, score
ORDER BY score DESC, author_id
LIMIT $top
