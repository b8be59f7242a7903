// How many models have a run node.
// Columns: runs
CYPHER 5
MATCH (run:WalkloreRun)
RETURN count(run) AS runs
