-- One row per run and metric: run_metrics without errors.
SELECT *
FROM run_metrics
WHERE verdict <> 'error'
