// Extend the lock, and keep others from taking it until this transaction ends.
// Example: :param model => "camel"
// Example: :param holder => "5f0c"
// Example: :param lease => 30
// Columns: held
CYPHER 5
MATCH (run:WalkloreRun {model: $model})
SET run.lockExpires = datetime.realtime() + duration({seconds: $lease})
WITH run
WHERE run.lockHolder = $holder
RETURN true AS held
