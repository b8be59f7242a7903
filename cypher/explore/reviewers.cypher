// Experts on a paper who are not its authors, their co-authors or their colleagues.
// The index is asked for as many more as are excluded, so the list stays full.
// Example: :param paper => "paper-500"
// Default: :param top => 10
// Default: :param model => "camel"
// Columns: author_id, name, score
CYPHER 5
MATCH (run:WalkloreRun {model: $model}), (paper:`Paper` {`paperId`: $paper})
WITH paper, run.property AS property
WITH paper, property + "Author" AS index, paper[property] AS vector, property + "Run" AS mark
WHERE vector IS NOT NULL
WITH paper, index, vector, mark, COLLECT {
  MATCH (paper)<-[:`WROTE`]-(conflicted:`Author`)
  RETURN conflicted
  UNION
  MATCH (paper)<-[:`WROTE`]-(:`Author`)-[:`WROTE`]->(:`Paper`)<-[:`WROTE`]-(conflicted:`Author`)
  RETURN conflicted
  UNION
  MATCH (paper)<-[:`WROTE`]-(:`Author`)-[:`AFFILIATED_WITH`]->(:`Organization`)
        <-[:`AFFILIATED_WITH`]-(conflicted:`Author`)
  RETURN conflicted
} AS conflicts
WITH *, COUNT { (:`Author`) } AS nodes
CALL db.index.vector.queryNodes(index, $top + size(conflicts) + CASE WHEN nodes <= 20000 THEN nodes ELSE 1000 END, vector)
YIELD node, score
MATCH (node:`Author`)
WHERE node[mark] = paper[mark] AND NOT node IN conflicts
  AND (node.`optOut` IS NULL OR toBooleanOrNull(node.`optOut`) = false)
RETURN node.`authorId` AS author_id, node.`name` AS name, score
ORDER BY score DESC, author_id
LIMIT $top
