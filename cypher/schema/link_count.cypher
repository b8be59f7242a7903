// The number of relationships of one type that start at a label, from the count store.
// Columns: count
CYPHER 5
MATCH (:`Source`)-[link:`LINK`]->()
RETURN count(link) AS count
