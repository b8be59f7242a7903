// Turn unresolved references into citations.
// Example: :param keys => ["p1"]
CYPHER 5
UNWIND $keys AS key
MATCH (paper:`Paper` {`paperId`: key})
USING INDEX SEEK paper:`Paper`(`paperId`)
// A write comes first, so that the references are read under the paper's lock.
SET paper.`paperId` = key
WITH paper
UNWIND paper.unresolvedReferences AS id
MATCH (cited:`Paper` {`paperId`: id})
USING INDEX SEEK cited:`Paper`(`paperId`)
MERGE (paper)-[:`CITES`]->(cited)
WITH paper, collect(id) AS found
WITH paper, [id IN paper.unresolvedReferences WHERE NOT id IN found] AS unresolved
SET paper.unresolvedReferences = CASE WHEN unresolved <> [] THEN unresolved END
