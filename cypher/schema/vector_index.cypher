// Index published vectors by cosine. Quantization is off, since it changes the nearest neighbours.
// Example: :param index => "camelEmbeddingAuthor"
// Example: :param dimensions => 514
// Default: :param effort => 100
CYPHER 5
CREATE VECTOR INDEX $index IF NOT EXISTS FOR (node:`Node`) ON node.`vector`
OPTIONS {indexConfig: {
  `vector.dimensions`: $dimensions,
  `vector.similarity_function`: "cosine",
  `vector.hnsw.ef_construction`: $effort,
  `vector.quantization.enabled`: false
}}
