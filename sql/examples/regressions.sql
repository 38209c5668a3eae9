-- One row per host, benchmark and metric that got over 5% worse in the week up to the newest run, against the week before.
WITH dated AS (
    SELECT *, started_at > (SELECT max(started_at) FROM runs) - INTERVAL 7 DAY AS is_recent
    FROM trusted_metrics
    JOIN (SELECT platform, metric, better FROM formulas WHERE valid_to IS NULL) USING (platform, metric)
    WHERE host IS NOT NULL AND started_at > (SELECT max(started_at) FROM runs) - INTERVAL 14 DAY
)
SELECT
    host,
    benchmark,
    metric,
    median(value) FILTER (NOT is_recent) AS week_before,
    median(value) FILTER (is_recent) AS this_week,
    unit,
    100 * (this_week - week_before) / nullif(abs(week_before), 0) AS change_pct
FROM dated
GROUP BY host, benchmark, metric, unit, better
HAVING CASE better WHEN 'higher' THEN change_pct < -5 WHEN 'lower' THEN change_pct > 5 END
ORDER BY abs(change_pct) DESC, host, metric
