-- One row per run, metric and fault that is no limit: a lint error, or a gap in what the dump gives its formula.
-- A gap that is to be expected passes, and is only noted.
WITH faults AS (
    SELECT computation, run, 'lint' AS kind, position, rule, 'lint' AS expectation, 'error' AS severity, message, due_to
    FROM lint_errors
    JOIN computations USING (computation)
    JOIN run_layouts USING (layout)
    UNION ALL BY NAME
    SELECT *, 'gap' AS kind, if(rule = 'no_peak', rule, 'no_value') AS expectation FROM gaps
    UNION ALL BY NAME
    SELECT DISTINCT
        computation,
        run,
        'gap' AS kind,
        3 AS position,
        'unknown_instances' AS rule,
        'unknown_instances' AS expectation,
        'warning' AS severity,
        'assumes one counter, as the dump does not show how many perf merged' AS note
    FROM guessed_rows
    SEMI JOIN (FROM rolled_up WHERE samples > 0) USING (computation, run)
)
SELECT
    faults.* EXCLUDE (computation, run) REPLACE (coalesce(message, metric || ' ' || note) AS message),
    run_id,
    metric,
    computation AS subject,
    'ceiling' AS side,
    (severity <> 'ok')::DOUBLE AS worst,
    0::DOUBLE AS allowed
FROM faults
JOIN (SELECT computation, metric FROM computations WHERE is_reported) USING (computation)
JOIN (SELECT run, run_id FROM runs) USING (run)
