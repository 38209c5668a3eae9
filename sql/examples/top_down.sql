-- One row per platform and benchmark: where its issue slots go, in percent.
SELECT
    platform,
    benchmark,
    avg(value) FILTER (metric = 'topdown_retiring') AS retiring,
    avg(value) FILTER (metric = 'topdown_bad_speculation') AS bad_speculation,
    avg(value) FILTER (metric = 'topdown_frontend_bound') AS frontend_bound,
    avg(value) FILTER (metric = 'topdown_backend_bound') AS backend_bound
FROM trusted_metrics
WHERE starts_with(metric, 'topdown_')
GROUP BY platform, benchmark
ORDER BY platform, benchmark
