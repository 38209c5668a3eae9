-- One row per latest change of a formula, and run whose value now comes from it.
SELECT
    new.valid_from AS changed_at, new.metric, old.formula AS old_formula, new.formula,
    host, started_at, value, verdict, run_id
FROM formulas AS new
JOIN formulas AS old ON (old.platform, old.metric, old.valid_to) = (new.platform, new.metric, new.valid_from)
JOIN run_metrics AS results
    ON (results.platform, results.metric, results.formula_version) = (new.platform, new.metric, new.formula_version)
ORDER BY changed_at DESC, new.metric, host, started_at
