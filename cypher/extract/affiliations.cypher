// Every author's organizations, and the first year at each. A year of -1 is unknown.
// Columns: author, organizations, since
CYPHER 5
MATCH (author:`Author`)-[member:`AFFILIATED_WITH`]->(organization:`Organization`)
WHERE author.`authorId` IS NOT NULL AND organization.`name` IS NOT NULL
  AND (author.`optOut` IS NULL OR toBooleanOrNull(author.`optOut`) = false)
WITH author, organization.`name` AS name, coalesce(toIntegerOrNull(member.`since`), -1) AS since
ORDER BY name
RETURN author.`authorId` AS author, collect(name) AS organizations, collect(since) AS since
