// The run of each model that readers see now.
// Columns: model, run, property, published_at, refreshed_at
CYPHER 5
MATCH (run:WalkloreRun)
WHERE run.runId IS NOT NULL
RETURN run.model AS model, run.runId AS run, run.property AS property,
       run.publishedAt AS published_at, run.refreshedAt AS refreshed_at
ORDER BY model
