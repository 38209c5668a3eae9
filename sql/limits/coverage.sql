-- One row per run and metric that it gives or was meant to give: how many of the metric's events it lacks.
-- The last columns make the row of a metric that has no value for that reason.
SELECT
    run_id,
    metric,
    -1 - position AS subject,
    'coverage' AS kind,
    position,
    'missing_event' AS rule,
    'missing_event' AS expectation,
    'ceiling' AS side,
    missing::DOUBLE AS worst,
    0::DOUBLE AS bound,
    0::DOUBLE AS allowed,
    'error' AS severity,
    metric || ' ' || note AS message,
    unit,
    formula_version,
    note,
    0 AS samples,
    0 AS bad_samples,
    false AS has_events
FROM run_layouts
JOIN expected_metrics USING (layout)
JOIN (SELECT run, run_id FROM runs) USING (run)
