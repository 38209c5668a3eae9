-- One row per benchmark, score and platform: what the benchmark itself reported, beside the IPC of those runs.
SELECT runs.benchmark, scores.name, runs.platform, count(*) AS runs, median(scores.value) AS score, median(ipc.value) AS ipc
FROM scores
JOIN runs USING (run_id)
LEFT JOIN (FROM trusted_metrics WHERE metric = 'ipc') AS ipc USING (run_id)
GROUP BY ALL
ORDER BY runs.benchmark, scores.name, score DESC
