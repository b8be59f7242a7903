// One step of many walks, grouped by their current node, so that a hub's neighbours are sorted once.
// `groups` numbers each key, and a group's random draws are those from its start to the next's.
// Example: :param keys => ["a1"]
// Example: :param groups => {a1: 0}
// Example: :param starts => [0, 2]
// Example: :param draws => [17, 4]
// Example: :param outgoing => true
// Default: :param before => null
// Default: :param nodeTime => null
// Default: :param relationshipTime => null
// Columns: groups, picks
CYPHER 5
MATCH (here:`Source`)
WHERE here.`key` IN $keys
WITH here, $groups[toString(here.`key`)] AS group, COLLECT {
  MATCH (here)-[link:`LINK`]-(next)
  WHERE CASE WHEN next:`Target` THEN coalesce((startNode(link) = here) = $outgoing, true) END
    AND (next.`optOut` IS NULL OR toBooleanOrNull(next.`optOut`) = false)
    AND ($before IS NULL
         OR coalesce(next[$nodeTime] < $before, true) AND coalesce(link[$relationshipTime] < $before, true))
  RETURN DISTINCT next.`key` AS key ORDER BY key
} AS keys
WITH group, CASE WHEN keys[-1] IS NULL THEN keys[..-1] ELSE keys END AS choices
WHERE choices <> []
RETURN collect(group) AS groups,
       collect([draw IN $draws[$starts[group]..$starts[group + 1]] | choices[draw % size(choices)]]) AS picks
