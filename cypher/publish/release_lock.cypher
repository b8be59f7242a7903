// Release the lock, and delete the run node if it claims no outputs.
// Example: :param model => "camel"
// Example: :param holder => "5f0c"
CYPHER 5
MATCH (run:WalkloreRun {model: $model})
SET run.model = $model
WITH run
WHERE run.lockHolder = $holder
REMOVE run.lockHolder, run.lockExpires
WITH run
WHERE run.claims IS NULL
DELETE run
