-- One row per run and metric that is built on one which breaks a limit. It gets that metric's verdict.
WITH RECURSIVE own AS (
    SELECT
        run_id,
        metric,
        max(severity) AS verdict,
        bool_or(kind IN ('limit', 'ordering')) AS breaks_limit,
        bool_or(kind = 'lint') AS fails_lint
    FROM marks
    GROUP BY run_id, metric
),

pairs AS (
    SELECT run_id, metric, unnest(built_on) AS below
    FROM draft_metrics
    WHERE run_id IN (SELECT run_id FROM own WHERE breaks_limit)
),

broken AS (
    SELECT run_id, metric FROM own WHERE breaks_limit
    UNION
    SELECT run_id, pairs.metric FROM pairs JOIN (SELECT run_id, metric AS below FROM broken) USING (run_id, below)
),

-- The finding names the nearest broken metric. One that fails lint has a finding already.
nearest AS (
    SELECT run_id, metric, arg_max(below, position) AS below, arg_max(coalesce(bad_samples, 0), position) AS samples
    FROM pairs
    JOIN (SELECT run_id, metric AS below, position FROM draft_metrics SEMI JOIN broken USING (run_id, metric))
        USING (run_id, below)
    LEFT JOIN (SELECT run_id, metric AS below, bad_samples FROM bad_samples) USING (run_id, below)
    ANTI JOIN (FROM own WHERE fails_lint) USING (run_id, metric)
    GROUP BY run_id, metric
),

chains AS (
    SELECT run_id, metric, below AS link, 1 AS depth FROM nearest
    UNION ALL
    SELECT chains.run_id, chains.metric, below, depth + 1
    FROM chains
    JOIN nearest ON nearest.run_id = chains.run_id AND nearest.metric = link
)

SELECT
    run_id,
    metric,
    'inherited' AS rule,
    max(verdict)::VARCHAR AS severity,
    samples,
    metric || ' is built on ' || below || ', which breaks a limit' AS message,
    arg_max(link, depth) AS due_to,
    'inherited'::finding_kind AS kind,
    [0] AS rank,
    'inherited' AS note
FROM chains
JOIN nearest USING (run_id, metric)
LEFT JOIN (SELECT run_id, metric AS link, verdict FROM own) USING (run_id, link)
GROUP BY run_id, metric, below, samples
