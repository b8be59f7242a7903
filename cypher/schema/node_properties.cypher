// The properties of a label's first nodes. The row without a name counts those nodes.
// Example: :param sample => 10000
// Columns: name, type, count, different, size
CYPHER 5
MATCH (node:`Node`)
WITH node LIMIT $sample
UNWIND [null] + keys(node) AS name
WITH name, CASE WHEN NOT name CONTAINS "Embedding" THEN node[name] END AS value
RETURN name, split(valueType(value), " NOT")[0] AS type, count(*) AS count, count(DISTINCT value) AS different,
       avg(CASE WHEN value IS :: STRING THEN size(value) WHEN value IS :: INTEGER | FLOAT THEN value END) AS size
