// Index events by their ids, so that a correction finds its event under any user.
CYPHER 5
CREATE INDEX IF NOT EXISTS FOR ()-[event:`EVENT`]-() ON event.`eventId`
