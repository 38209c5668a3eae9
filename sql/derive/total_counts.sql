-- One row per cohort and run, or kernel of a run: its counts, added over the valid samples.
-- A cohort is the formulas that are valid in the same samples. A run's value is the formula over these sums.
SELECT
    cohort,
    run,
    kernel,
    is_valid,
    if(is_valid, count(*), 0)::INTEGER AS valid_samples,
    bool_or(is_complete) AS has_complete_sample,
    if(is_valid, sum(duration), NULL) AS covered_s,
    sum(rounding_s) AS rounding_s{sums}
FROM cohort_counts
GROUP BY cohort, run, kernel, is_valid
