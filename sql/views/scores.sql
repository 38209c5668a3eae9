-- One row per run and result that the benchmark itself reported.
SELECT
    run_id, -- The run.
    score.key AS name, -- Its path in the benchmark's own results, with dots between the steps.
    score.value -- In the benchmark's own unit.
FROM (SELECT run_id, unnest(map_entries(scores)) AS score FROM stored.runs)
