// Store authors' organizations, with the first year seen there so that walks can apply a cutoff.
// Example: :param id => ["p1"]
// Example: :param authors => [[{id: "a1", name: "Author One", org: "Institute One"}]]
CYPHER 5
UNWIND range(0, size($id) - 1) AS row
MATCH (paper:`Paper` {`paperId`: $id[row]})
UNWIND $authors[row] AS listed
WITH listed.id AS id, listed.org AS name, min(paper.`year`) AS year
WHERE name IS NOT NULL
MATCH (author:`Author` {`authorId`: id})
MERGE (organization:`Organization` {`name`: name})
MERGE (author)-[member:`AFFILIATED_WITH`]->(organization)
SET member.`since` = CASE WHEN member.`since` < year THEN member.`since` ELSE coalesce(year, member.`since`) END
