-- One row per host and metric whose latest value is over 10% and 5 median deviations off that of its platform and benchmark.
WITH latest AS (
    FROM trusted_metrics
    WHERE host IS NOT NULL AND value IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY host, benchmark, metric ORDER BY started_at DESC) = 1
)
SELECT
    host,
    benchmark,
    metric,
    value,
    median(value) OVER peers AS peer_median,
    unit,
    100 * (value - peer_median) / nullif(abs(peer_median), 0) AS off_pct
FROM latest
WINDOW peers AS (PARTITION BY platform, benchmark, metric)
QUALIFY count(*) OVER peers >= 3 AND abs(off_pct) > 10 AND abs(value - peer_median) > 5 * mad(value) OVER peers
ORDER BY abs(off_pct) DESC, host, metric
