// The events that some users have, as columns. Times are in microseconds.
// Example: :param users => ["u1"]
// Example: :param absent => {time: -1, position: -1, action: "", clicked: -1, rating: -1.0, event_id: ""}
// Columns: user, target, time, position, action, clicked, rating, event_id
CYPHER 5
UNWIND $users AS key
MATCH (:`User` {`userId`: key})-[event:`EVENT`]->(target:`Target`)
WITH key, event, target, event.`time` AS time
RETURN collect(key) AS user,
       collect(coalesce(target.`key`, "")) AS target,
       collect(coalesce(time.epochSeconds * 1000000 + time.microsecond, $absent.time)) AS time,
       collect(coalesce(event.`position`, $absent.position)) AS position,
       collect(coalesce(event.`action`, $absent.action)) AS action,
       collect(coalesce(toInteger(event.`clicked`), $absent.clicked)) AS clicked,
       collect(coalesce(event.`rating`, $absent.rating)) AS rating,
       collect(coalesce(event.`eventId`, $absent.event_id)) AS event_id
