// The papers with an unresolved reference to a paper that now exists, from any file.
// Columns: keys
CYPHER 5
MATCH (paper:`Paper`)
WHERE any(id IN paper.unresolvedReferences WHERE EXISTS {
  MATCH (cited:`Paper` {`paperId`: id}) USING INDEX SEEK cited:`Paper`(`paperId`)
})
WITH paper.`paperId` AS key ORDER BY key
RETURN collect(key) AS keys
