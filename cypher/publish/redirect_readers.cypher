// Switch readers to a complete copy of a run.
// Example: :param model => "camel"
// Example: :param run => "camel-20270102-030000-5f0c"
// Example: :param property => "camelEmbedding"
// Example: :param summary => "{}"
CYPHER 5
MATCH (run:WalkloreRun {model: $model})
SET run.runId = $run, run.property = $property, run.summary = $summary,
    run.publishedAt = datetime(), run.refreshedAt = null
