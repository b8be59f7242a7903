// The items most like one item, by DIEN's vectors.
// Example: :param item => "product-1"
// Default: :param top => 10
// Default: :param model => "dien"
// Columns: item_id, title, score
CYPHER 5
MATCH (run:WalkloreRun {model: $model}), (item:`Item` {`itemId`: $item})
WITH item, run.property AS property
WITH item, property + "Item" AS index, item[property] AS vector, property + "Run" AS mark
WHERE vector IS NOT NULL
WITH *, COUNT { (:`Item`) } AS nodes
CALL db.index.vector.queryNodes(index, $top + CASE WHEN nodes <= 20000 THEN nodes ELSE 1000 END, vector)
YIELD node, score
WITH * LIMIT $top + 1000
MATCH (node:`Item`)
WHERE node[mark] = item[mark] AND node <> item
RETURN node.`itemId` AS item_id, node.`title` AS title, score
ORDER BY score DESC, item_id
LIMIT $top
