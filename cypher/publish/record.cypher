// Record a model's claimed outputs, or the runs that it has published.
// Example: :param model => "camel"
// Example: :param notes => {history: ["camel-20270102-030000-5f0c"]}
CYPHER 5
MATCH (run:WalkloreRun {model: $model})
SET run += $notes, run.format = 1
