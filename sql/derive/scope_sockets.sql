-- One row per scope, in their order: how many sockets it spans.
SELECT CASE WHEN is_in_one_socket THEN 1 ELSE sockets END AS sockets
FROM scopes
JOIN runs USING (run)
ORDER BY scope
