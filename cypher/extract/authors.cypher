// The authors whom `papers` would name, without reading the papers' text.
// Default: :param since => null
// Columns: author
CYPHER 5
MATCH (author:`Author`)
WHERE author.`authorId` IS NOT NULL
  AND (author.`optOut` IS NULL OR toBooleanOrNull(author.`optOut`) = false)
  AND EXISTS {
    MATCH (author)-[:`WROTE`]->(paper:`Paper`)
    WHERE $since IS NULL OR coalesce(toIntegerOrNull(paper.`year`) >= datetime($since).year, true)
  }
RETURN author.`authorId` AS author
