-- One row per run and caveat. One that is no fault passes, and has only the metrics' notes in which to explain itself.
SELECT
    * EXCLUDE (run),
    position AS subject,
    'caveat' AS kind,
    'caveat' AS expectation,
    'ceiling' AS side,
    (severity <> 'ok')::DOUBLE AS worst,
    0::DOUBLE AS allowed,
    CASE WHEN severity = 'ok' THEN message END AS note
FROM caveats
