// The properties of the first relationships of one type between two labels.
// Example: :param sample => 10000
// Columns: name, type, count, different, size
CYPHER 5
MATCH (:`Source`)-[link:`LINK`]->(:`Target`)
WITH link LIMIT $sample
UNWIND [null] + keys(link) AS name
WITH name, link[name] AS value
RETURN name, split(valueType(value), " NOT")[0] AS type, count(*) AS count, count(DISTINCT value) AS different,
       avg(CASE WHEN value IS :: STRING THEN size(value) WHEN value IS :: INTEGER | FLOAT THEN value END) AS size
