// The full model's likeliest authors of a stored paper that has none, references included.
// Example: :param paper => "anonymous-1"
// Default: :param top => 10
// Default: :param model => "camel"
// Columns: author_id, name, rank, score
CYPHER 5
MATCH (run:WalkloreRun {model: $model})
WITH run.runId AS live
MATCH (:`Paper` {`paperId`: $paper})-[guess:`CAMEL_LIKELY_AUTHOR` {runId: live}]->(author:`Author`)
WHERE author.`optOut` IS NULL OR toBooleanOrNull(author.`optOut`) = false
RETURN author.`authorId` AS author_id, author.`name` AS name, guess.rank AS rank, guess.score AS score
ORDER BY rank
LIMIT $top
