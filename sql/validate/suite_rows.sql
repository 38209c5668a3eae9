-- One row per observation, in their order, with the figures that the suite's expectations read.
-- The observations of one run and subject share a row of the table that Great Expectations gets.
SELECT
    dense_rank() OVER (ORDER BY run_id, kind = 'counter', coalesce(metric, subject::VARCHAR), apart) - 1 AS row,
    run_id,
    coalesce(metric, event, rule) AS subject,
    expectation,
    worst,
    allowed,
    bad_samples::DOUBLE AS bad_samples,
    CASE WHEN allowed > 0 THEN 100 * (worst / allowed) WHEN worst > allowed THEN 1e300 ELSE 0 END AS percent_of_allowed
-- A run may have several caveats, and a metric several lint errors, under one expectation.
FROM (SELECT *, CASE WHEN kind IN ('caveat', 'lint') THEN position END AS apart FROM observations)
ORDER BY observation
