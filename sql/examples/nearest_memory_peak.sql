-- One row per run, for the 20 whose memory reads come nearest to the peak.
SELECT host, benchmark, started_at, value, peak, unit, pop, run_id
FROM trusted_metrics
WHERE metric = 'mem_read_bandwidth' AND pop IS NOT NULL
ORDER BY pop DESC, run_id
LIMIT 20
