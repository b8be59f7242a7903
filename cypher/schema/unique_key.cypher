// Make the keys of one label unique, which also indexes them.
CYPHER 5
CREATE CONSTRAINT IF NOT EXISTS FOR (node:`Node`) REQUIRE node.`key` IS UNIQUE
