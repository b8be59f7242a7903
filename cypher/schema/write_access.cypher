// A write that is rolled back, to learn whether writing is allowed.
CYPHER 5
CREATE (:WalkloreRun {format: 1})
