// Delete scored relationships. An element id that was reused meanwhile matches no published relationship.
// Example: :param ids => ["5:5f0c:1"]
CYPHER 5
UNWIND $ids AS id
MATCH ()-[link:`LINK`]->()
WHERE elementId(link) = id AND link.runId IS NOT NULL
DELETE link
