// The papers most like one paper.
// Example: :param paper => "paper-500"
// Default: :param top => 10
// Default: :param model => "camel"
// Columns: paper_id, title, year, score
CYPHER 5
MATCH (run:WalkloreRun {model: $model}), (paper:`Paper` {`paperId`: $paper})
WITH paper, run.property AS property
WITH paper, property + "Paper" AS index, paper[property] AS vector, property + "Run" AS mark
WHERE vector IS NOT NULL
WITH *, COUNT { (:`Paper`) } AS nodes
CALL db.index.vector.queryNodes(index, $top + CASE WHEN nodes <= 20000 THEN nodes ELSE 1000 END, vector)
YIELD node, score
WITH * LIMIT $top + 1000
MATCH (node:`Paper`)
WHERE node[mark] = paper[mark] AND node <> paper
RETURN node.`paperId` AS paper_id, node.`title` AS title, node.`year` AS year, score
ORDER BY score DESC, paper_id
LIMIT $top
