// Running queries that have read a run node, and so may be using the copy that it named.
// Columns: id
CYPHER 5
SHOW TRANSACTIONS YIELD transactionId, currentQuery
WHERE currentQuery CONTAINS "WalkloreRun" AND NOT currentQuery CONTAINS "SHOW TRANSACTIONS"
RETURN transactionId AS id
