-- One row per run: the history that it belongs to, its host's number there, and its night's. All count from 0.
WITH timed AS (
    SELECT *, epoch(started_at) / 86400 AS days, radians(360 * (days % 1)) AS angle FROM runs
),

-- A night is the 24 hours around the usual start, so that runs on both sides of midnight stay together.
dated AS (
    SELECT
        *,
        atan2(round(sum(sin(angle)) OVER like_runs, 6), round(sum(cos(angle)) OVER like_runs, 6)) AS usual_angle,
        floor(days + 0.5 - round(degrees(usual_angle) / 15) / 24) AS day
    FROM timed
    WINDOW like_runs AS (PARTITION BY platform, benchmark)
),

labelled AS (
    SELECT run, platform, benchmark, host, day, unnest(map_entries(labels), recursive := true) FROM dated
),

-- A swept label, such as a thread count, takes several values on a host in a night, and the same ones on other nights.
swept AS (
    SELECT platform, benchmark, key
    FROM (SELECT *, count(DISTINCT value) OVER (PARTITION BY platform, benchmark, key, host, day) AS tonight FROM labelled)
    GROUP BY ALL
    HAVING median(tonight) > 1 AND count(DISTINCT value) <= 2 * max(tonight)
),

sweeps AS (
    SELECT run, string_agg(labelled.key || '=' || value, ',' ORDER BY labelled.key) AS sweep
    FROM labelled
    SEMI JOIN swept ON labelled.platform = swept.platform AND labelled.key = swept.key
        AND labelled.benchmark IS NOT DISTINCT FROM swept.benchmark
    GROUP BY run
)

SELECT
    run,
    sweep,
    dense_rank() OVER (ORDER BY platform, benchmark, sweep) - 1 AS history,
    dense_rank() OVER (PARTITION BY platform, benchmark, sweep ORDER BY host) - 1 AS host_number,
    dense_rank() OVER (PARTITION BY platform, benchmark, sweep ORDER BY day) - 1 AS night
FROM dated
LEFT JOIN sweeps USING (run)
ORDER BY run
