// Drop the constraint of unique_run, once nothing is published.
CYPHER 5
DROP CONSTRAINT walkloreRunModel IF EXISTS
