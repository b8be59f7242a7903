// A vector index's state and population progress.
// Example: :param index => "camelEmbeddingAuthor"
// Columns: state, percent, dimensions
CYPHER 5
SHOW VECTOR INDEXES YIELD name, state, populationPercent, options
WHERE name = $index
RETURN state, populationPercent AS percent, options.indexConfig["vector.dimensions"] AS dimensions
