-- One row per platform, benchmark, metric among $1, and day, for the last 120 such days.
SELECT
    platform,
    benchmark,
    metric,
    unit,
    strftime(started_at, '%Y-%m-%d') AS day,
    min(value) AS low,
    median(value) AS median,
    max(value) AS high
FROM trusted_metrics
WHERE metric IN (SELECT unnest($1)) AND value IS NOT NULL
GROUP BY platform, benchmark, metric, unit, day
QUALIFY row_number() OVER (PARTITION BY platform, benchmark, metric ORDER BY day DESC) <= 120
ORDER BY day
