// Store users' declared attributes, and record their names, which DEREK learns by default.
// Example: :param user_id => ["u1"]
// Example: :param attributes => [{plan: "free"}]
// Example: :param opt_out => [null]
CYPHER 5
UNWIND range(0, size($user_id) - 1) AS row
MERGE (user:`User` {`userId`: $user_id[row]})
SET user += coalesce($attributes[row], {})
SET user.`optOut` = coalesce(toBoolean($opt_out[row]), user.`optOut`)
WITH row
UNWIND keys($attributes[row]) AS name
WITH DISTINCT name
MERGE (:WalkloreAttribute {name: name})
