// Store items. An empty cell leaves what is stored; a category replaces the item's categories.
// Example: :param item_id => ["i1"]
// Example: :param title => ["Desk lamp"]
// Example: :param category => ["Lighting"]
// Example: :param genres => [null]
CYPHER 5
UNWIND range(0, size($item_id) - 1) AS row
MERGE (item:`Item` {`itemId`: $item_id[row]})
FOREACH (title IN CASE WHEN $title[row] IS NOT NULL THEN [$title[row]] END | SET item.`title` = title)
WITH item, CASE WHEN $category[row] IS NULL THEN $genres[row] ELSE [$category[row]] END AS names
WHERE names IS NOT NULL
CALL (item, names) {
  MATCH (item)-[within:`IN_CATEGORY`]->(former)
  WHERE CASE WHEN former:`Category` THEN NOT former.`name` IN names END  // As in authors.cypher.
  DELETE within
}
UNWIND names AS name
MERGE (category:`Category` {`name`: name})
MERGE (item)-[:`IN_CATEGORY`]->(category)
