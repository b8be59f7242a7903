// Every property name in the database.
// Columns: names
CYPHER 5
CALL db.propertyKeys() YIELD propertyKey
RETURN collect(propertyKey) AS names
