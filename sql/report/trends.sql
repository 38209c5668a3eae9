-- One row per platform, benchmark, telling metric and day, for the last 120 such days.
-- Telling are the metrics $1, then those with a replaced formula, then the three rates nearest to their peak; nine at most.
WITH candidates AS (
    SELECT
        platform,
        benchmark,
        metric,
        list_position($1, metric) AS lead,
        (platform, metric) IN (SELECT (platform, metric) FROM formulas WHERE valid_to IS NOT NULL) AS changed,
        avg(pop) FILTER (unit LIKE '%/s') AS rate_pop,
        row_number() OVER (PARTITION BY platform, benchmark ORDER BY rate_pop DESC NULLS LAST, metric) AS nearness
    FROM trusted_metrics
    WHERE value IS NOT NULL
    GROUP BY platform, benchmark, metric
), telling AS (
    SELECT *, row_number() OVER (PARTITION BY platform, benchmark ORDER BY lead, changed DESC, nearness) AS place
    FROM candidates
    WHERE lead IS NOT NULL OR changed OR (nearness <= 3 AND rate_pop > 0)
    QUALIFY place <= 9
)
SELECT
    telling.platform,
    telling.benchmark,
    telling.metric,
    unit,
    strftime(started_at, '%Y-%m-%d') AS day,
    min(value) AS low,
    median(value) AS median,
    max(value) AS high
FROM trusted_metrics AS results
JOIN telling ON results.platform = telling.platform AND results.metric = telling.metric
    AND results.benchmark IS NOT DISTINCT FROM telling.benchmark
WHERE value IS NOT NULL
GROUP BY telling.platform, telling.benchmark, telling.metric, place, unit, day
QUALIFY row_number() OVER (PARTITION BY telling.platform, telling.benchmark, telling.metric ORDER BY day DESC) <= 120
ORDER BY place, day
