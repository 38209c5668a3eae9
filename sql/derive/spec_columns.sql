-- One row per run, with the specs and scores that the formulas read.
SELECT
    run,
    struct_pack(
        {fields}
    ) AS spec
FROM runs
LEFT JOIN run_specs USING (run)
GROUP BY run
