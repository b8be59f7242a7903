// Store the places of check-ins. A place has the category and location last given for it.
// Example: :param poi_id => ["v1"]
// Example: :param category => ["Park"]
// Example: :param latitude => [40.7]
// Example: :param longitude => [-74.0]
CYPHER 5
UNWIND range(0, size($poi_id) - 1) AS row
MERGE (poi:`POI` {`poiId`: $poi_id[row]})
SET poi.`location` = coalesce(point({latitude: $latitude[row], longitude: $longitude[row]}), poi.`location`)
WITH poi, $category[row] AS name
CALL (poi, name) {
  MATCH (poi)-[within:`IN_CATEGORY`]->(former:`Category`)
  WHERE former.`name` <> name
  DELETE within
}
MERGE (category:`Category` {`name`: name})
MERGE (poi)-[:`IN_CATEGORY`]->(category)
