// Give nodes their scored relationships of one run, unless they have just these already.
// Readers see them once the run is live. A source's rows are those from its start to the next's.
// Example: :param sources => ["p1"]
// Example: :param starts => [0, 1]
// Example: :param targets => ["a1"]
// Example: :param properties => [{rank: 1, score: 0.4}]
// Example: :param run => "camel-20270102-030000-5f0c"
// Columns: found, changed
CYPHER 5
UNWIND range(0, size($sources) - 1) AS number
MATCH (source:`Source` {`key`: $sources[number]})
WHERE source.`optOut` IS NULL OR toBooleanOrNull(source.`optOut`) = false
CALL (source, number) {
  UNWIND range($starts[number], $starts[number + 1] - 1) AS row
  MATCH (target:`Target` {`key`: $targets[row]})
  WHERE target.`optOut` IS NULL OR toBooleanOrNull(target.`optOut`) = false
  RETURN collect({target: target, values: $properties[row]}) AS expected
}
WITH source, expected, COLLECT { MATCH (source)-[link:`LINK` {runId: $run}]->() RETURN link } AS stored
// The last digits of a score depend on which other rows it was computed with.
WITH source, expected, stored, size(expected) <> size(stored) OR NOT all(entry IN expected WHERE
  any(link IN stored WHERE endNode(link) = entry.target AND coalesce(
    abs(coalesce(link.score - entry.values.score, link.probability - entry.values.probability)) < 0.0001,
    false))) AS differs
CALL (source, expected, stored, differs) {
  WITH * WHERE differs
  FOREACH (link IN stored | DELETE link)
  WITH source, expected
  UNWIND expected AS entry
  WITH source, entry.target AS target, entry.values AS values
  CREATE (source)-[link:`LINK`]->(target)
  SET link = values, link.runId = $run
}
RETURN sum(size(expected)) AS found, sum(size(expected) * toInteger(differs)) AS changed
