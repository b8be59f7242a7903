// Store where each paper appeared. A row that names a venue replaces the paper's venue.
// Example: :param id => ["p1"]
// Example: :param venue => ["Venue One"]
CYPHER 5
UNWIND range(0, size($id) - 1) AS row
WITH $id[row] AS id, $venue[row] AS name
WHERE name IS NOT NULL
MATCH (paper:`Paper` {`paperId`: id})
CALL (paper, name) {
  MATCH (paper)-[published:`PUBLISHED_IN`]->(former)
  WHERE CASE WHEN former:`Venue` THEN former.`name` <> name END  // As in authors.cypher.
  DELETE published
}
MERGE (venue:`Venue` {`name`: name})
MERGE (paper)-[:`PUBLISHED_IN`]->(venue)
