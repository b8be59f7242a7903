// Drop one of walklore's indexes.
// Example: :param index => "camelEmbeddingStagedAuthor"
CYPHER 5
DROP INDEX $index IF EXISTS
