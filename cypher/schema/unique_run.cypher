// Keep one run node per model, even when two publishers start at once.
CYPHER 5
CREATE CONSTRAINT walkloreRunModel IF NOT EXISTS FOR (run:WalkloreRun) REQUIRE run.model IS UNIQUE
