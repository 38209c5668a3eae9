-- One row per platform and benchmark, by the day of its last run and then by size.
SELECT
    platform,
    benchmark,
    count(DISTINCT host) AS hosts,
    count(*) AS runs,
    count(*) FILTER (run_id IN (SELECT run_id FROM findings WHERE severity = 'error')) AS flagged,
    max(started_at) AS last_run,
    arg_max(run_id, (started_at, run_id)) AS latest
FROM runs
GROUP BY platform, benchmark
ORDER BY last_run::DATE DESC, runs DESC, platform, benchmark
