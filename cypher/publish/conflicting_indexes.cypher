// Indexes that have our name, or are on our property, other than the one that we have claimed.
// Example: :param index => "camelEmbeddingAuthor"
// Example: :param label => "Author"
// Example: :param property => "camelEmbedding"
// Example: :param claimed => false
// Columns: name
CYPHER 5
SHOW INDEXES YIELD name, type, labelsOrTypes, properties
WHERE (name = $index OR labelsOrTypes = [$label] AND $property IN properties)
  AND NOT ($claimed AND name = $index AND type = "VECTOR" AND properties = [$property])
RETURN name
