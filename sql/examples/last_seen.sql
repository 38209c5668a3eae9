-- One row per host, those that have been silent longest first.
SELECT host, arg_max(platform, started_at) AS platform, count(*) AS runs, max(started_at) AS last_run
FROM runs
WHERE host IS NOT NULL
GROUP BY host
ORDER BY last_run, host
