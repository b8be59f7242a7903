// Acquire a model's lock if it is free or expired. Return a row only on success.
// Example: :param model => "camel"
// Example: :param holder => "5f0c"
// Example: :param lease => 30
// Columns: held
CYPHER 5
MERGE (run:WalkloreRun {model: $model})
// A write comes first, so that the check below reads under the node's own lock.
SET run.model = $model
WITH run
WHERE run.lockHolder IS NULL OR run.lockHolder = $holder OR run.lockExpires < datetime.realtime()
SET run.lockHolder = $holder, run.lockExpires = datetime.realtime() + duration({seconds: $lease})
RETURN true AS held
