// Store papers. An empty cell leaves what is stored.
// References stay in unresolvedReferences until citations.cypher finds the paper they name.
// Example: :param id => ["p1"]
// Example: :param title => ["Drawing large graphs"]
// Example: :param abstract => [null]
// Example: :param year => [2020]
// Example: :param references => [["p0"]]
CYPHER 5
UNWIND range(0, size($id) - 1) AS row
MERGE (paper:`Paper` {`paperId`: $id[row]})
WITH row, paper, coalesce(paper.unresolvedReferences, []) AS unresolved
WITH row, paper, unresolved,
     unresolved + COLLECT { MATCH (paper)-[:`CITES`]->(cited:`Paper`) RETURN cited.`paperId` } AS stored
WITH row, paper, unresolved + [id IN coalesce($references[row], []) WHERE NOT id IN stored] AS unresolved
SET paper.`title` = coalesce($title[row], paper.`title`),
    paper.`abstract` = coalesce($abstract[row], paper.`abstract`),
    paper.`year` = coalesce($year[row], paper.`year`),
    paper.unresolvedReferences = CASE WHEN unresolved <> [] THEN unresolved END
