-- One row per value that trusted_metrics leaves out, with the rules that it breaks.
SELECT host, benchmark, started_at, metric, value, unit, note, run_id
FROM run_metrics
WHERE verdict = 'error'
ORDER BY started_at DESC, host, metric
