-- One row per host, for the metric $2 in the benchmark of the run $1: its latest value, flagged hosts first.
WITH example AS (SELECT platform, benchmark FROM runs WHERE run_id = $1)
SELECT coalesce(host, run_id) AS name, value, unit, verdict
FROM run_metrics AS results
SEMI JOIN example ON results.platform = example.platform AND results.benchmark IS NOT DISTINCT FROM example.benchmark
WHERE metric = $2 AND value IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY name ORDER BY run_id = $1 DESC, started_at DESC) = 1
ORDER BY run_id = $1 DESC, row_number() OVER (PARTITION BY verdict ORDER BY name), verdict
LIMIT 16
