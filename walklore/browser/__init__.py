"""Neo4j Browser on any graph, with a style sheet and a guide made for it."""
