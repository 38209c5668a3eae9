-- One row per host and benchmark: the least share of the time that any counter behind a metric ran.
SELECT host, benchmark, min(running_pct) AS lowest_running_pct, count(DISTINCT metric) AS multiplexed_metrics
FROM run_metrics
WHERE running_pct < 100
GROUP BY host, benchmark
ORDER BY lowest_running_pct, host
