// Store who wrote each paper, in order. A row that lists authors replaces the paper's list.
// Example: :param id => ["p1"]
// Example: :param authors => [[{id: "a1", name: "Author One", org: null}]]
CYPHER 5
UNWIND range(0, size($id) - 1) AS row
WITH $id[row] AS id, $authors[row] AS listed
WHERE listed IS NOT NULL
MATCH (paper:`Paper` {`paperId`: id})
CALL (paper, listed) {
  MATCH (paper)<-[wrote:`WROTE`]-(author)
  // CASE hides the test from the planner, which on stale statistics would scan the label for each row.
  WHERE CASE WHEN author:`Author` THEN NOT author.`authorId` IN [entry IN listed | entry.id] END
  DELETE wrote
}
UNWIND range(0, size(listed) - 1) AS authorIndex
MERGE (author:`Author` {`authorId`: listed[authorIndex].id})
MERGE (author)-[wrote:`WROTE`]->(paper)
SET author.`name` = coalesce(listed[authorIndex].name, author.`name`), wrote.`position` = authorIndex + 1
