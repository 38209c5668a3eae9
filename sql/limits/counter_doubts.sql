-- One row per metric, faulty counter and rule that puts the metric in doubt.
WITH faulty AS (FROM counter_results JOIN run_layouts USING (run) WHERE bad_samples IS NOT NULL)
SELECT computation, run, series, scope, rule, worst, bad_samples
FROM faulty
JOIN computations USING (layout)
WHERE metric IS NOT NULL AND list_contains(affected_by, affects) AND (spreads OR list_contains(used_series, series))
