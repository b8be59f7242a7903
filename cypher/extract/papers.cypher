// Every paper with its text, byline, venue and citations. A position of -1 is unknown.
// Default: :param since => null
// Columns: paper, title, abstract, year, authors, positions, venues, references, anonymous
CYPHER 5
MATCH (paper:`Paper`)
WHERE coalesce(toIntegerOrNull(paper.`year`) >= datetime($since).year, true)
WITH paper, COLLECT {
  MATCH (paper)<-[wrote:`WROTE`]-(author:`Author`)
  WHERE author.`authorId` IS NOT NULL
    AND (author.`optOut` IS NULL OR toBooleanOrNull(author.`optOut`) = false)
  RETURN [author.`authorId`, coalesce(toIntegerOrNull(wrote.`position`), -1)] ORDER BY author.`authorId`
} AS byline
RETURN paper.`paperId` AS paper,
       toStringOrNull(paper.`title`) AS title,
       toStringOrNull(paper.`abstract`) AS abstract,
       toIntegerOrNull(paper.`year`) AS year,
       [entry IN byline | entry[0]] AS authors,
       [entry IN byline | entry[1]] AS positions,
       COLLECT {
         MATCH (paper)-[:`PUBLISHED_IN`]->(venue:`Venue`)
         WHERE venue.`name` IS NOT NULL
         RETURN venue.`name` ORDER BY venue.`name`
       } AS venues,
       COLLECT {
         MATCH (paper)-[:`CITES`]->(cited:`Paper`)
         RETURN cited.`paperId` ORDER BY cited.`paperId`
       } AS references,
       byline = [] AND NOT EXISTS { (paper)<-[:`WROTE`]-(:`Author`) } AS anonymous
