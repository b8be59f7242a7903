// One model's publication state.
// Example: :param model => "camel"
// Columns: format, run, property, history, claims, summary, published
CYPHER 5
MATCH (run:WalkloreRun {model: $model})
RETURN run.format AS format, run.runId AS run, run.property AS property, run.history AS history,
       run.claims AS claims, run.summary AS summary, run.publishedAt AS published
