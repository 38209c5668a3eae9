-- One row per GPU run and kernel that takes 5% of its time or more, with the peak rate that it comes nearest to.
SELECT
    host,
    benchmark,
    kernel,
    max(time_share_pct) AS time_share_pct,
    arg_max(metric, pop) FILTER (unit LIKE '%/s') AS nearest_peak,
    max(pop) FILTER (unit LIKE '%/s') AS pop,
    run_id
FROM kernel_metrics
WHERE verdict <> 'error' AND time_share_pct >= 5 AND run_id IN (SELECT run_id FROM runs WHERE format = 'rocprof')
GROUP BY run_id, host, benchmark, kernel
ORDER BY run_id, 4 DESC
