// Every item, its first category by name, and whether the property named by $eligible is true.
// Default: :param eligible => null
// Columns: item, category, title, eligible
CYPHER 5
MATCH (item:`Item`)
RETURN item.`itemId` AS item,
       head(COLLECT {
         MATCH (item)-[:`IN_CATEGORY`]->(category:`Category`)
         RETURN toString(category.`name`) AS name ORDER BY name
       }) AS category,
       toStringOrNull(item.`title`) AS title,
       $eligible IS NULL OR coalesce(toBooleanOrNull(item[$eligible]), false) AS eligible
