// One attribute that users have declared.
// Columns: name
CYPHER 5
MATCH (known:WalkloreAttribute)
WHERE known.name =~ "[\\w ]+"
RETURN known.name AS name
ORDER BY EXISTS { (guess:WalkloreGuess) WHERE guess.name STARTS WITH name + " =" } DESC, name
LIMIT 1
