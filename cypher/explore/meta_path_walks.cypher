// Seeded random walks from authors along a meta-path, on what is dated before a cutoff.
// `walklore walks` draws the same ones faster. The default path is APA. A walk ends at a dead end,
// and an optional step with nowhere to go repeats its node. Walks are numbered from `first`.
// Example: :param authors => ["author-1", "author-2"]
// Default: :param path => [{type: "WROTE", outgoing: true, label: "Paper", key: "paperId", nodeTime: "year"}, {type: "WROTE", outgoing: false, label: "Author", key: "authorId"}]
// Default: :param walks => 1
// Default: :param steps => 6
// Default: :param before => null
// Default: :param seed => 0
// Default: :param first => 0
// Columns: walk, nodes
CYPHER 5
WITH COLLECT {
  UNWIND range(0, size($authors) * $walks - 1) AS number
  MATCH (author:`Author` {`authorId`: $authors[number / $walks]})
  WHERE author.`optOut` IS NULL OR toBooleanOrNull(author.`optOut`) = false
  RETURN {number: $first + number, at: author, keys: [author.`authorId`]}
} AS started
// All walks advance together, grouped by their current node, so a hub's neighbours are sorted once.
UNWIND reduce(walks = started, stepIndex IN range(0, $steps - 1) | COLLECT {
  // collect() is not allowed inside reduce(), so the groups are cut from a sorted list.
  WITH COLLECT { UNWIND walks AS walk RETURN walk ORDER BY walk.at } AS sorted
  WITH sorted, [0] + [n IN range(1, size(sorted))
                      WHERE coalesce(sorted[n].at <> sorted[n - 1].at, true)] AS cuts
  UNWIND range(1, size(cuts) - 1) AS group
  WITH sorted[cuts[group - 1]..cuts[group]] AS groupWalks
  WITH groupWalks[0].at AS current, groupWalks, $path[stepIndex % size($path)] AS step
  WITH current, groupWalks, step, COLLECT {
    MATCH (current)-[link]-(next)
    WHERE type(link) = step.type AND coalesce((startNode(link) = current) = step.outgoing, true)
      AND step.label IN labels(next) AND next[step.key] IS NOT NULL
      AND (next.`optOut` IS NULL OR toBooleanOrNull(next.`optOut`) = false)
      AND coalesce(next[step.nodeTime] < $before, true)
      AND coalesce(link[step.relationshipTime] < $before, true)
    RETURN DISTINCT next ORDER BY next[step.key]
  } AS neighbours
  WITH groupWalks, step, CASE WHEN neighbours = [] AND step.optional THEN [current] ELSE neighbours END AS choices
  UNWIND groupWalks AS walk
  // rand() takes no seed, so seed, walk and step are hashed by squaring modulo a prime.
  WITH walk, step, choices, reduce(x = 1, part IN [$seed % 2147483647, walk.number, stepIndex, 1, 2] |
    (x * x + x * 48271 + abs(part) * 69621 + 12345) % 2147483647) AS draw
  WITH walk, step, CASE WHEN choices <> [] THEN choices[draw % size(choices)] END AS next
  RETURN {number: walk.number, at: next,
          keys: CASE WHEN next IS NULL THEN walk.keys ELSE walk.keys + next[step.key] END}
}) AS finished
RETURN finished.number AS walk, finished.keys AS nodes
ORDER BY walk
