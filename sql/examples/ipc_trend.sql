-- One row per platform, benchmark and day: the fleet's IPC.
SELECT platform, benchmark, started_at::DATE AS day, count(*) AS runs, min(value) AS min, median(value) AS median, max(value) AS max
FROM trusted_metrics
WHERE metric = 'ipc' AND value IS NOT NULL
GROUP BY ALL
ORDER BY platform, benchmark, day
